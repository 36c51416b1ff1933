export default async function stopServices() {
  await globalThis.services?.remove();
}
