jvm=$PWD/lib/jvm
mkdir -p compiler libraries made/out
(cd libraries && "$jvm/bin/jar" xf ../debian/usr/share/java/javatuples*.jar org)
"$jvm/bin/javac" -XDstringConcat=inline -d compiler "$SETUP/Compiler.java"

# The compiler's classes are shared as the JDK's own are, which halves its start.
echo 'class A { public static void main(String[] a) { Runnable r = () -> new java.util.ArrayList<Long>(); } }' >made/solution.java
echo "$PWD/made" | "$jvm/bin/java" -XX:DumpLoadedClassList=made/loaded -cp compiler Compiler libraries
test -f made/out/A.class
grep -v Compiler\\b made/loaded | sed 's/ id: .*//' >made/shared
"$jvm/bin/java" -Xshare:dump -XX:SharedClassListFile=made/shared -XX:SharedArchiveFile=compiler.jsa

# The rest of lib/ is for windows, fonts and printers.
find lib -mindepth 1 -maxdepth 1 ! -name jvm ! -name 'libz.so*' ! -name 'libstdc++.so*' \
  ! -name 'libgcc_s.so*' -exec rm -rf {} +
rm -rf made debian include share fonts etc man conda-meta ssl sbin bin libexec var \
  "$jvm/jmods" "$jvm/man" "$jvm/lib/src.zip" "$jvm/lib/ct.sym" "$jvm/lib/server/classes_nocoops.jsa"
mkdir bin
ln -s ../lib/jvm/bin/java bin/java
