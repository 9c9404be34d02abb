declare module 'mime-types' {
  export function extension(mediaType: string): string | false;
  export function lookup(path: string): string | false;
}
