// What the precompiled header of suites adds to the standard library: the templates that most
// programs use, already instantiated. It declares no name that a program could meet.

#ifndef LIBRARY
#define LIBRARY extern
#endif

LIBRARY template class std::vector<long>;
LIBRARY template class std::vector<float>;
LIBRARY template class std::vector<std::string>;
LIBRARY template class std::vector<std::vector<long>>;

namespace __evalmill {
template <class T> void use(T item) {
  std::vector<T> all({item}), copy = all;
  all.push_back(T(item));
  std::sort(all.begin(), all.end());
  std::reverse(all.begin(), all.end());
  std::find(all.begin(), all.end(), item);
  std::map<T, long>()[item] += std::set<T>(all.begin(), all.end()).size() + (all == copy);
}
inline void use_each() { use(0L), use(0.0f), use(std::string("") + "" + std::to_string(0L)); }
}
