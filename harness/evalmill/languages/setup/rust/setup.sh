export PATH="$PWD/bin:$PATH" RUSTC="$PWD/bin/rustc"
ln -s "$(cd bin && echo ./*-linux-gnu-gcc)" bin/cc
mkdir -p made/src crates linker
ln -s ../bin/mold linker/ld
cp "$SETUP/crates.toml" made/Cargo.toml
touch made/src/lib.rs
(cd made && RUSTFLAGS="--remap-path-prefix ${CARGO_HOME:-$HOME/.cargo}=crates" cargo build --quiet --target-dir target)
cp made/target/debug/deps/*.rlib crates
for crate in md5 rand regex; do
  mv crates/lib"$crate"-*.rlib "crates/lib$crate.rlib"
done
mkdir runtime
cp lib/rustlib/*/lib/libstd-*.so runtime

rm -rf made include share etc man conda-meta ssl ./*-linux-gnu/sysroot/usr/lib64/locale \
  ./*-linux-gnu/sysroot/usr/lib64/gconv ./*-linux-gnu/sysroot/usr/share \
  ./*-linux-gnu/sysroot/usr/include ./*-linux-gnu/sysroot/usr/lib64/libc.a \
  ./*-linux-gnu/sysroot/usr/lib64/libm-*.a lib/gcc/*/*/plugin lib/gcc/*/*/lib*san* lib/lib*san* \
  lib/libicu* libexec/gcc/*/*/cc1* libexec/gcc/*/*/lto1 bin/*lto-dump lib/rustlib/*/bin \
  lib/rustlib/*/lib/*_rt.* lib/rustlib/*/lib/libLLVM* \
  bin/cargo* bin/clippy* bin/rls bin/rust-* bin/rustdoc bin/rustfmt
