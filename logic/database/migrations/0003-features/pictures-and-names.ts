import { BLOB, nullable, NUMBER, USER, ZERO, type SchemaBuilder } from "../../schema-builder.js";

export async function addPicturesAndNames(schema: SchemaBuilder): Promise<void> {
  await schema.addColumn("uploads", "picture", nullable(BLOB));
  await schema.addColumn("users", "profile_version", ZERO);
  await schema.createTable("profile_pauses", {
    columns: { user: USER, ends_at: NUMBER, changes: NUMBER },
    key: ["user"],
  });
}
