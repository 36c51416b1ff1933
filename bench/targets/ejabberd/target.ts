import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { queryOnce } from "../../../stack/mysql.js";
import { claimPort, LOOPBACK } from "../../../stack/ports.js";
import { digitsOf, PLACEHOLDERS } from "../../stamped-frame.js";
import type { Target, TargetOptions } from "../../target.js";
import { connectToPeer, type PeerProtocol } from "../peer-client.js";
import { newGroupName, PeerStack, queryNumber } from "../peer-stack.js";

const SCHEMA = "/usr/share/ejabberd/sql/mysql.sql";
/** Its driver cannot sign in with an empty password. */
const ACCOUNT = "ejabberd";
const USERS = 20_000;
const ROOM_USERS = 2000;
const XMPP = "urn:ietf:params:xml:ns:xmpp";
const OPEN = `<open xmlns='${XMPP}-framing' to='localhost' version='1.0'/>`;
const BODY = "<body>";

/** Debian's package. */
export const hasEjabberd = () => existsSync(SCHEMA);

function librariesFolder(): string {
  const folders = readdirSync("/usr/lib")
    .filter((name) => name.includes("-linux-"))
    .map((name) => `/usr/lib/${name}`);
  return folders.find((folder) => readdirSync(folder).some((name) => name.startsWith("ejabberd-")))!;
}

/** Tuned by measurement: a larger cache and pool, no full-text index (no other server has one), and no busy waiting. */
const configOf = (port: number, database: URL) => ({
  hosts: ["localhost"],
  loglevel: "error",
  acme: { auto: false },
  listen: [
    { port, ip: LOOPBACK, module: "ejabberd_http", backlog: 4096, request_handlers: { "/ws": "ejabberd_http_ws" } },
  ],
  auth_method: "sql",
  sql_type: "mysql",
  sql_server: database.hostname,
  sql_port: Number(database.port),
  sql_database: database.pathname.slice(1),
  sql_username: ACCOUNT,
  sql_password: ACCOUNT,
  sql_pool_size: 32,
  cache_size: 50_000,
  max_fsm_queue: 100_000,
  modules: {
    mod_mam: { db_type: "sql", default: "always" },
    mod_muc: {
      history_size: 0,
      max_users: ROOM_USERS,
      default_room_options: { mam: true, max_users: ROOM_USERS, presence_broadcast: [] },
    },
  },
});

function stepsOf(user: string, room: string | undefined): PeerProtocol["steps"] {
  const enter = (room: string) =>
    `<presence xmlns='jabber:client' to='${room}/${user}'><x xmlns='http://jabber.org/protocol/muc'/></presence>`;
  return [
    [OPEN, "<mechanisms"],
    [`<auth xmlns='${XMPP}-sasl' mechanism='PLAIN'>${btoa(`\0${user}\0${user}`)}</auth>`, "<success"],
    [OPEN, "<bind"],
    [`<iq xmlns='jabber:client' type='set' id='bind'><bind xmlns='${XMPP}-bind'/></iq>`, "<jid>"],
    ["<presence xmlns='jabber:client'/>", "<presence"],
    ...(room ? [[enter(room), "<subject"] as [string, string]] : []),
  ];
}

export function connector(port: number): Target["connect"] {
  const acknowledgers = new Map<number, () => void>();
  return (user, address, listener) => {
    const room = "group" in address ? address.group : undefined;
    const to = room ? `type='groupchat' to='${room}'` : `type='chat' to='${PLACEHOLDERS.peer}@localhost'`;
    const ownCopy = `from='${room ?? ""}/${digitsOf(user)}'`;
    acknowledgers.set(user, () => listener.acknowledged());
    const protocol: PeerProtocol = {
      url: new URL(`ws://${LOOPBACK}:${port}/ws`),
      subprotocol: "xmpp",
      needsRedials: true,
      steps: stepsOf(digitsOf(user), room),
      message: `<message xmlns='jabber:client' ${to}>${BODY}${PLACEHOLDERS.text}</body></message>`,
      // Nothing in XMPP says that a message is archived, so its delivery counts as the acknowledgement.
      read(text, heard) {
        const body = text.indexOf(BODY);
        if (text.includes("<error")) listener.failed(`got ${text}`);
        if (body < 0) return;
        heard(body + BODY.length);
        if (!room) acknowledgers.get(parseInt(text.slice(text.indexOf("from='") + 6)))!();
        else if (text.includes(ownCopy)) listener.acknowledged();
      },
    };
    return connectToPeer(protocol, user, address, listener);
  };
}

/** XMPP over WebSocket, with the archive on MariaDB. */
export async function startEjabberd({ bufferPoolMib }: TargetOptions): Promise<Target> {
  const stack = new PeerStack();
  const database = await stack.addDatabase(bufferPoolMib);
  await queryOnce(
    `${database}?multipleStatements=true`,
    `${readFileSync(SCHEMA, "utf8")} DROP INDEX i_text ON archive; ALTER TABLE archive FORCE;
      CREATE USER ${ACCOUNT}@localhost IDENTIFIED BY '${ACCOUNT}'; GRANT ALL ON *.* TO ${ACCOUNT}@localhost`,
  );
  await queryOnce(database, "INSERT INTO users (username, password) VALUES ?", [
    Array.from({ length: USERS }, (_, n) => [digitsOf(n), digitsOf(n)]),
  ]);
  const port = await claimPort();
  const { scratch } = stack;
  writeFileSync(scratch.file("ejabberd.yml"), JSON.stringify(configOf(port, new URL(database)), null, 1));
  await stack.run("ejabberd", port, {
    program: "erl",
    args: [
      ..."-noinput +P 250000 +Q 65536 +sbwt none +sbwtdcpu none +sbwtdio none -s ejabberd -mnesia dir".split(" "),
      JSON.stringify(scratch.file("mnesia")),
    ],
    env: {
      EJABBERD_CONFIG_PATH: scratch.file("ejabberd.yml"),
      EJABBERD_LOG_PATH: scratch.file("log"),
      ERL_LIBS: librariesFolder(),
      ERL_CRASH_DUMP_BYTES: 0,
    },
  });

  return {
    processes: stack.processes,
    stop: stack.stop,
    // A private message is archived once for each of its two users.
    countStored: () => queryNumber(database, "SELECT SUM(IF(kind = 'groupchat', 1, 0.5)) AS n FROM archive"),
    createGroup: () => Promise.resolve({ group: `${newGroupName()}@conference.localhost` }),
    connect: connector(port),
    connectors: [{ module: import.meta.url, where: port }],
  };
}
