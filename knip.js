// Finds unused files, exports and dependencies. The entries are the files that are run or loaded by path.
// An export that only scripts/ uses, through dist/, carries the tag @public.
export default {
  workspaces: {
    ".": {
      entry: [
        "cli/main.ts",
        "backend/{build.js,index.ts}",
        "logic/database/sqlite-worker.ts",
        "logic/features/attachments/photos/worker.ts",
        // They only add to the interface `Tables`.
        "logic/**/tables.ts",
        "stack/{main,install}.ts",
        "bench/{main.ts,features/*.ts,features/online-cache/probe.ts,features/neighbours/flooder.ts,workloads/idle-holder.ts,targets/*/{target,server}.ts}",
        "client/{build.js,src/index.ts,src/react.ts}",
        "web/{build.js,page/main.tsx,console/main.tsx,bot/bot.ts}",
        "scripts/*.js",
        "examples/*/*.js",
        "test/**/*.{test.ts,js}",
      ],
      project: ["**/*.{ts,tsx,js}", "!proto/gen/**"],
      // The Makefile runs jest, and only the programs that tests write out import react-dom.
      ignoreDependencies: ["jest", "react-dom"],
      // These come with the system, not from npm.
      ignoreBinaries: ["make", "mysqldump", "openssl", "unshare"],
    },
  },
};
