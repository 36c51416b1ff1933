SERVICES = mysql redis rabbitmq
# Marks the last `npm ci`. npm writes it last, and deletes it with the folder.
INSTALLED = node_modules/.package-lock.json

.PHONY: run build test faults bench cluster services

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

faults: build
	@node dist/stack/install.js $(SERVICES) galera chromium
	@npx jest --runInBand --roots '<rootDir>/test/faults'

bench: build
	@node dist/stack/install.js $(SERVICES)
	node dist/bench/main.js $(ARGS)

cluster services: build
	@node dist/stack/install.js $(SERVICES)
	@node dist/stack/main.js $@
