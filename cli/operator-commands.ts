import { Option, type Command } from "commander";
import { OPERATOR_ROLES } from "../logic/features/operators/roles.js";
import type { ConsoleOptions } from "./console.js";
import type { ExplainOptions } from "./explain.js";

export function addOperatorCommands(program: Command): void {
  program
    .command("status")
    .description("show the nodes, the services, the lag and what is wrong; exits with 1 if anything is")
    .action(async () => (await import("./status.js")).printStatus());

  program
    .command("console <name>")
    .description("print a link that signs an operator in to the console, once and within ten minutes")
    .addOption(new Option("--role <role>", "what they may do").choices(OPERATOR_ROLES).default("admin"))
    .option("--app <name>", "the one app in which they may (default: all apps)")
    .option("--sign-out", "end their sessions and links instead")
    .action(async (name: string, options: ConsoleOptions) => (await import("./console.js")).runConsole(name, options));

  program
    .command("explain <userId> [message] [seq]")
    .description("say what became of a message for a user: give its messageId, or its conversationId and seq")
    .option("--app <name>", "the user's app", "default")
    .option("--url <url>", "the admin port of a logic node (default: on this machine)")
    .option("--json", "print the API's answer")
    .action(async (userId: string, message: string | undefined, seq: string | undefined, options: ExplainOptions) =>
      (await import("./explain.js")).runExplain(userId, message, seq, options),
    );

  program
    .command("bench")
    .description("load a running deployment, and report its rate and latency")
    // It reads its own options, so that the driver is loaded only when it runs.
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async (_options, { args }: Command) => (await import("./bench.js")).runBench(args));

  const letters = program.command("dead-letters").description("the batches that push could not handle");
  letters
    .command("list")
    .description("print each as a line of JSON, and keep it")
    .action(async () => (await import("./dead-letters.js")).listDeadLetters());
  letters
    .command("replay")
    .description("put each back into its queue")
    .action(async () => (await import("./dead-letters.js")).replayDeadLetters());
}
