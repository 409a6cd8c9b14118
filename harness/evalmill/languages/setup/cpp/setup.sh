export PATH="$PWD/bin:$PATH"
mkdir -p made pch/bits/stdc++.h.gch link

# The linker is called directly, on these. g++ would look for them in hundreds of places.
for file in Scrt1.o crti.o crtbeginS.o crtendS.o crtn.o libgcc.a libc_nonshared.a libc.so.6 \
  libm.so.6 libpthread.so.0 libgcc_s.so.1 libstdc++.so; do
  cp -L "$(g++ -print-file-name=$file)" link
done

g++ -shared -fPIC "$SETUP/instantiate.cpp" -o made/instantiate.so
printf '#include <bits/stdc++.h>\n#pragma instantiate\n' >made/O2.h
printf '#include <bits/stdc++.h>\n#include <usual.h>\n#pragma instantiate\n' >made/O0.h
for level in O0 O2; do
  g++ -std=c++17 -pthread "-$level" -fplugin=made/instantiate.so -I "$SETUP" -x c++-header \
    "made/$level.h" -o "pch/bits/stdc++.h.gch/$level"
done
g++ -std=c++17 -shared -fPIC -s -DLIBRARY= -I "$SETUP" -x c++ made/O0.h -o lib/libusual.so

# Of Boost's 15,000 headers, only those that these reach are kept.
for header in any lexical_cast algorithm/string multiprecision/cpp_int; do
  echo "#include <boost/$header.hpp>"
done >made/boost.cpp
mkdir libraries
for dialect in c++11 c++17; do
  g++ "-std=$dialect" -Iinclude -M made/boost.cpp 2>/dev/null
done | tr ' ' '\n' | sed -n 's,^include/,,p' | sort -u >made/kept
(cd include && xargs cp --parents -t ../libraries <../made/kept && cp -R openssl ../libraries)

cp "$SETUP/humanevalpack.h" pch
mkdir pch/humanevalpack.h.gch
printf '#include <humanevalpack.h>\n#pragma instantiate\n' >made/pack.h
for dialect in c++11 c++17; do
  g++ "-std=$dialect" -pthread -fplugin=made/instantiate.so -I "$SETUP" -isystem libraries \
    -x c++-header made/pack.h -o "pch/humanevalpack.h.gch/$dialect"
done

rm -rf made include share man conda-meta ssl ./*-linux-gnu/sysroot/usr/lib64 \
  ./*-linux-gnu/sysroot/lib64 ./*-linux-gnu/sysroot/usr/share ./*-linux-gnu/lib \
  lib/gcc/*/*/plugin lib/gcc/*/*/lib*san* lib/gcc/*/*/libstdc++.a lib/lib*san* lib/libicu* \
  libexec/gcc/*/*/cc1 libexec/gcc/*/*/cc1obj* libexec/gcc/*/*/lto1 bin/*lto-dump
