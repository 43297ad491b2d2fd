/** Has the browser save these bytes as a file. */
export function download(blob: Blob): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: 'value.bin' }).click();
  URL.revokeObjectURL(href);
}
