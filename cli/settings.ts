// The settings of each command: those of its tiers, and the ports and services that the command itself opens.
import { busSettings, clusterSettings, port, text } from "../common/config/settings.js";
import { privateTlsSettings } from "../common/config/tls.js";
import { connectSettings } from "../connect/settings.js";
import { mysqlSettings, schemaSettings } from "../logic/database/settings.js";
import { logicSettings } from "../logic/settings.js";
import { directPathSettings, pushSettings } from "../push/settings.js";

const adminPort = (fallback: number) => ({
  ...privateTlsSettings,
  adminPort: port(fallback).describe("The private port for probes and metrics, and on logic for the Admin API."),
});
const grpcPort = (fallback: number) => ({ grpcPort: port(fallback).describe("The private port for gRPC.") });

export const dataSettings = {
  dataDir: text().default("./data").describe("The folder for the database, uploads and generated secrets."),
};

export const COMMAND_SETTINGS = {
  connect: { ...connectSettings, ...grpcPort(7712), ...adminPort(7713), ...clusterSettings },
  logic: {
    ...logicSettings,
    ...schemaSettings,
    ...grpcPort(7702),
    ...adminPort(7703),
    ...mysqlSettings,
    ...clusterSettings,
    ...busSettings,
  },
  push: { ...pushSettings, ...directPathSettings, ...adminPort(7723), ...clusterSettings, ...busSettings },
  standalone: {
    ...connectSettings,
    ...logicSettings,
    ...schemaSettings,
    ...pushSettings,
    ...grpcPort(7702),
    ...adminPort(7703),
    ...dataSettings,
  },
};
