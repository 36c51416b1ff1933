export default {
  roots: ["<rootDir>/test"],
  testMatch: ["**/*.test.ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2023", parser: { syntax: "typescript" } } }] },
  // Source files import each other by their compiled names.
  moduleNameMapper: { "^(\\.\\.?/.*)\\.js$": "$1" },
  moduleFileExtensions: ["ts", "js", "json", "node"],
  globalSetup: "<rootDir>/test/support/start-services.js",
  globalTeardown: "<rootDir>/test/support/stop-services.js",
  testEnvironment: "<rootDir>/test/support/environment.ts",
  reporters: ["default", "<rootDir>/test/support/totals-reporter.js"],
  // Much of a test is waiting for servers, so one worker for each core keeps them busy without starving the servers.
  maxWorkers: "100%",
  // Longer than any wait in a test, which then fails first and says what it saw.
  testTimeout: 180_000,
};
