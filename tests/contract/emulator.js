// Runs the `emulate` package's GitHub on loopback until standard input closes.
// Usage: node emulator.js PORT SEED.json

import { webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { createEmulator } from "emulate";

// The emulator verifies JWTs with this global, which Node.js 18 lacks.
if (!("crypto" in globalThis)) Object.assign(globalThis, { crypto: webcrypto });

const [port, seed] = process.argv.slice(2);
const emulator = await createEmulator({
  service: "github",
  hostname: "127.0.0.1",
  port: Number(port),
  baseUrl: `http://127.0.0.1:${port}`,
  seed: JSON.parse(readFileSync(seed, "utf8")),
});
console.log(emulator.url);
process.stdin.on("end", () => process.exit()).resume();
