version: v2
modules:
  - path: proto
lint:
  use: [STANDARD, COMMENT_MESSAGE, COMMENT_RPC, COMMENT_SERVICE]
  # The services' names are public, and methods share their messages.
  except: [SERVICE_SUFFIX, RPC_REQUEST_RESPONSE_UNIQUE, RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME]
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [proto/google]
