export PATH="$PWD/bin:$PATH"
mkdir -p made pch/bits/stdc++.h.gch linker
ln -s ../bin/mold linker/ld

g++ -shared -fPIC "$SETUP/instantiate.cpp" -o made/instantiate.so
printf '#include <bits/stdc++.h>\n#pragma instantiate\n' >made/all.h
for level in O0 O2; do
  g++ -std=c++17 -pthread "-$level" -fplugin=made/instantiate.so -x c++-header made/all.h \
    -o "pch/bits/stdc++.h.gch/$level"
done

# Of Boost's 15,000 headers, only those that these reach are kept.
for header in any lexical_cast algorithm/string multiprecision/cpp_int; do
  echo "#include <boost/$header.hpp>"
done >made/boost.cpp
mkdir libraries
for dialect in c++11 c++17; do
  g++ "-std=$dialect" -Iinclude -M made/boost.cpp 2>/dev/null
done | tr ' ' '\n' | sed -n 's,^include/,,p' | sort -u >made/kept
(cd include && xargs cp --parents -t ../libraries <../made/kept && cp -R openssl ../libraries)

rm -rf made include share man conda-meta ssl ./*-linux-gnu/sysroot/usr/lib64/locale \
  ./*-linux-gnu/sysroot/usr/lib64/gconv ./*-linux-gnu/sysroot/usr/share \
  ./*-linux-gnu/sysroot/usr/lib64/libc.a ./*-linux-gnu/sysroot/usr/lib64/libm-*.a \
  lib/gcc/*/*/plugin lib/gcc/*/*/lib*san* lib/gcc/*/*/libstdc++.a lib/lib*san* lib/libicu* \
  libexec/gcc/*/*/cc1 libexec/gcc/*/*/cc1obj* libexec/gcc/*/*/lto1 bin/*lto-dump
