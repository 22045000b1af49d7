import { open } from 'node:fs/promises';

/** For `catch`: turns the system error with this code into undefined. */
export function unless(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
    return undefined;
  };
}

/** Makes the names in a folder survive a power cut. Windows cannot sync a folder, and answers EPERM. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder
    .sync()
    .catch(unless('EPERM'))
    .finally(() => folder.close());
}
