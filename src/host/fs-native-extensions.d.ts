declare module 'fs-native-extensions' {
  /** Takes an exclusive lock that the kernel drops with the descriptor. False if another holds it. */
  export function tryLock(fd: number): boolean;
}
