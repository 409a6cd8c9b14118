export PATH="$PWD/bin:$PATH" RUSTC="$PWD/bin/rustc"
ln -s "$(cd bin && echo ./*-linux-gnu-gcc)" bin/cc
mkdir -p made/src crates link
cp "$SETUP/crates.toml" made/Cargo.toml
touch made/src/lib.rs
(cd made && RUSTFLAGS="--remap-path-prefix ${CARGO_HOME:-$HOME/.cargo}=crates" cargo build --quiet --target-dir target)
cp made/target/debug/deps/*.rlib crates
for crate in md5 rand regex; do
  mv crates/lib"$crate"-*.rlib "crates/lib$crate.rlib"
done
mkdir runtime
cp lib/rustlib/*/lib/libstd-*.so runtime

# The linker is called directly, on these, so the C compiler can go.
for file in Scrt1.o crti.o crtn.o libc_nonshared.a; do
  cp -L "$(cc -print-file-name=$file)" link
done
for file in c.so.6 dl.so.2 gcc_s.so.1 m.so.6 pthread.so.0 rt.so.1 util.so.1; do
  cp -L "$(cc -print-file-name=lib$file)" "link/lib${file%.*}"
done

mv bin/rustc bin/mold made
rm -rf bin
mkdir bin
mv made/rustc made/mold bin
rm -rf made include share etc man conda-meta ssl libexec ./*-linux-gnu lib/gcc lib/lib*san* \
  lib/libicu* lib/rustlib/*/bin lib/rustlib/*/lib/*_rt.* lib/rustlib/*/lib/libLLVM*
