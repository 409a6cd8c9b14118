// A plugin for GCC, used only while the precompiled header is made.
//
// GCC stores the templates that a header needs as still to be instantiated, and then does that
// work anew for every program: half of a small one's time. This pragma has it done beforehand.

struct cpp_reader;
void instantiate_pending_templates(int retries);
void c_register_pragma(const char *space, const char *name, void (*handler)(cpp_reader *));

int plugin_is_GPL_compatible;

extern "C" int plugin_init(void *, void *) {
  c_register_pragma(nullptr, "instantiate", [](cpp_reader *) { instantiate_pending_templates(0); });
  return 0;
}
