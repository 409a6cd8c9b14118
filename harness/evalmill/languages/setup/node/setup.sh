cp "$SETUP/compiler.js" "$SETUP/start.js" .
# Compiled code in the snapshot would tie it to this machine's processor.
echo '{"builder": "start.js", "withoutCodeCache": true}' >snapshot.json
bin/node --no-warnings --snapshot-blob start.blob --build-snapshot-config snapshot.json
rm -rf snapshot.json start.js include share man conda-meta ssl lib/node_modules/npm \
  lib/node_modules/corepack bin/npm bin/npx bin/corepack
