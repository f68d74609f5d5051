// bundle.js turns these files into their bytes.
declare module "*.sh" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
declare module "*.csv" {
  export { default } from "*.sh";
}
declare module "*.gz" {
  export { default } from "*.sh";
}
declare module "*.css";

/** The worker's bundled source. */
declare const WORKER_SCRIPT: string;
