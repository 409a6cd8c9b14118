# Apart, since MultiPL-E's authors have no bc.
mkdir extra
mv bin/bc extra
rm -rf include share/doc share/info share/locale share/man share/terminfo lib/terminfo man \
  conda-meta ssl lib/*.a lib/python* bin/python* bin/pip* lib/tcl* lib/tk* lib/libicu*
