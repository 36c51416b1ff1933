SERVICES = mysql redis rabbitmq
# Marks the last `npm ci`. npm writes it last, and deletes it with the folder.
INSTALLED = node_modules/.package-lock.json

# In the long tests one process plays every client, and would spend a sixth of its time collecting garbage.
DRIVER_TUNING = --max-semi-space-size=64 --no-allocation-site-pretenuring

# `make test-matrix` runs the releases that deploy/ names, each installed from conda-forge into a folder of its own.
MATRIX ?= $(HOME)/.cache/tidings
release = $(shell sed -n 's/^ *image: $(1):\([0-9]*\.[0-9]*\).*/\1/p' deploy/compose.yaml)
MYSQL_RELEASE ?= $(call release,mysql)
REDIS_RELEASE ?= $(call release,redis)
# The newest that conda-forge has, which is one behind Compose's.
RABBITMQ_RELEASE ?= 4.2
NODE_RELEASE ?= $(shell sed -n 's/^FROM node:\([0-9]*\).* AS build/\1/p' deploy/Dockerfile)
MATRIX_FOLDERS = $(addprefix $(MATRIX)/,nodejs/$(NODE_RELEASE) mysql-server/$(MYSQL_RELEASE) \
  redis-server/$(REDIS_RELEASE) rabbitmq-server/$(RABBITMQ_RELEASE))

.PHONY: run build lint test test-unit test-quick test-matrix faults bench cluster services

run: build
	node dist/cli/main.js dev

build: $(INSTALLED)
	npm run --silent build

# Without scripts, because `prepare` would build a first time. No dependency needs its own.
$(INSTALLED): package-lock.json
	npm ci --ignore-scripts
	@touch $@

# The type checks run beside the linters, on another core.
lint: build
	@npm run --silent types & types=$$!; npm run --silent lint; lint=$$?; wait $$types && exit $$lint

test: lint
	@node dist/stack/install.js $(SERVICES) chromium firefox promtool
	@TEST_BUNDLE=1 npx jest $(ARGS) --testPathIgnorePatterns '<rootDir>/test/slow/'

# The tests that need no server.
test-unit: build
	@TEST_MODE=standalone npx jest $(ARGS) --roots '<rootDir>/test/unit'

# The API tests, on standalone alone.
test-quick: build
	@node dist/stack/install.js chromium
	@TEST_MODE=standalone TEST_BUNDLE=1 npx jest $(ARGS) --roots '<rootDir>/test/api'

test-matrix: build $(MATRIX_FOLDERS)
	@node dist/stack/install.js chromium firefox promtool
	@export PATH="$$(printf '%s/bin:' $(MATRIX_FOLDERS))$$PATH"; \
	  node --version; mysqld --version; redis-server --version; rabbitmqctl version; \
	  TEST_REDIS_CLUSTER=1 TEST_BUNDLE=1 npx jest $(ARGS) --testPathIgnorePatterns '<rootDir>/test/slow/'

$(MATRIX_FOLDERS): $(MATRIX)/%:
	@command -v micromamba > /dev/null || { echo "This needs micromamba, to install from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $@ --channel conda-forge $(subst /,=,$*)

faults: build
	@node dist/stack/install.js $(SERVICES) galera chromium promtool go python
	@node $(DRIVER_TUNING) node_modules/.bin/jest --runInBand $(ARGS) --roots '<rootDir>/test/slow'

bench: build
	@node dist/stack/install.js $(SERVICES) chromium $(if $(wildcard /etc/debian_version),ejabberd)
	node dist/bench/main.js $(ARGS)

cluster services: build
	@node dist/stack/install.js $(SERVICES)
	@node dist/stack/main.js $@
