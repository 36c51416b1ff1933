version: v2
clean: true
plugins:
  - local: protoc-gen-ts_proto
    out: proto/gen
    strategy: all
    opt:
      - importSuffix=.js
      - outputJsonMethods=false
      - outputServices=generic-definitions
      - useExactTypes=false
      - useOptionals=messages
      - exportCommonSymbols=false
