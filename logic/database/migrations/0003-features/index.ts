// Release 0.2.0. It only adds, so nodes of 0.1.0 can share the database.
import type { SchemaBuilder } from "../../schema-builder.js";
import { addChatState } from "./chats.js";
import { addDeliveryTables } from "./deliveries.js";
import { addOperators } from "./operators.js";
import { addSearchIndex } from "./search.js";
import { addThreads } from "./threads.js";
import { addPicturesAndNames } from "./pictures-and-names.js";

const STEPS: ((schema: SchemaBuilder) => Promise<void>)[] = [
  addChatState,
  addOperators,
  addDeliveryTables,
  addThreads,
  addPicturesAndNames,
  addSearchIndex,
];

export async function addFeatureTables(schema: SchemaBuilder): Promise<void> {
  for (const step of STEPS) await step(schema);
}
