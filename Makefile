SERVICES = mysql redis rabbitmq
# Marks the last `npm ci`. npm writes it last, and deletes it with the folder.
INSTALLED = node_modules/.package-lock.json

# In the long tests one process plays every client, and would spend a sixth of its time collecting garbage.
DRIVER_TUNING = --max-semi-space-size=64 --no-allocation-site-pretenuring
# The newer programs of `make test-matrix`.
MATRIX ?= $(HOME)/.cache/tidings/matrix

.PHONY: run build test test-matrix faults bench cluster services

run: build
	node dist/cli/main.js dev

build: $(INSTALLED)
	npm run --silent build

# Without scripts, because `prepare` would build a first time. No dependency needs its own.
$(INSTALLED): package-lock.json
	npm ci --ignore-scripts
	@touch $@

test: build
	@node dist/stack/install.js $(SERVICES) chromium
	npm run --silent lint
	npm run --silent types
	@npx jest --testPathIgnorePatterns '<rootDir>/test/faults/'

test-matrix: build $(MATRIX)
	@node dist/stack/install.js redis chromium
	@export PATH="$(MATRIX)/bin:$$PATH"; node --version; mysqld --version; rabbitmqctl version; \
	  TEST_REDIS_CLUSTER=1 npx jest --testPathIgnorePatterns '<rootDir>/test/faults/'

$(MATRIX):
	@command -v micromamba > /dev/null || { echo "This needs micromamba, to install from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $@ --channel conda-forge mysql-server=9 rabbitmq-server=4 nodejs=24

faults: build
	@node dist/stack/install.js $(SERVICES) galera chromium
	@node $(DRIVER_TUNING) node_modules/.bin/jest --runInBand $(ARGS) --roots '<rootDir>/test/faults'

bench: build
	@node dist/stack/install.js $(SERVICES) $(if $(wildcard /etc/debian_version),ejabberd)
	node dist/bench/main.js $(ARGS)

cluster services: build
	@node dist/stack/install.js $(SERVICES)
	@node dist/stack/main.js $@
