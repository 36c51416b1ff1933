export default async function stopServices() {
  for (const service of globalThis.services ?? []) await service.remove();
}
