# The compiler and the linker are called directly, on these archives. There is no build cache.
export GOROOT="$PWD/go" GOPATH="$PWD/debian/usr/share/gocode" GOCACHE="$PWD/cache" GOENV=off \
  GO111MODULE=off CGO_ENABLED=0 GOTOOLCHAIN=local GOFLAGS=
go/bin/go list -export -deps -trimpath -gcflags=all=-dwarf=false \
  -f '{{if .Export}}{{.ImportPath}} {{.Export}}{{end}}' std github.com/stretchr/testify/assert >listed
while read -r package archive; do
  mkdir -p "$(dirname "pkg/$package")"
  mv "$archive" "pkg/$package.a"
done <listed

table() {
  sed "s|^\([^ ]*\) .*|\"\1\": \"$1\",|" listed
}
cat >vet.cfg <<END
{"ID": "main", "Compiler": "gc", "ImportPath": "main", "GoFiles": ["solution.go", "tests.go"],
"VetxOutput": "facts", "ImportMap": {$(table '\1') "unsafe": "unsafe"},
"PackageFile": {$(table 'pkg/\1.a') "": ""}}
END

rm -rf bin
mkdir bin
for tool in compile link vet; do
  mv go/pkg/tool/*/$tool bin
done
rm -rf listed cache go debian etc conda-meta
