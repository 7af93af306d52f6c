// HMAC-SHA-256 (RFC 2104, FIPS 180-4). Browsers have it built in, but withhold it from pages on plain HTTP.

const primes = Array.from({ length: 310 }, (_, i) => i + 2).filter((n, _, all) => all.every((divisor) => divisor === n || n % divisor));
const fraction = (x) => ((x % 1) * 2 ** 32) | 0;
const rotate = (x, n) => (x >>> n) | (x << (32 - n));

function sha256(bytes) {
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / 64) * 64), words = new DataView(padded.buffer);
  padded.set([...bytes, 0x80]);
  words.setUint32(padded.length - 4, bytes.length * 8);
  let state = primes.slice(0, 8).map((prime) => fraction(Math.sqrt(prime)));
  for (let block = 0; block < padded.length; block += 64) {
    let [a, b, c, d, e, f, g, h] = state;
    const w = [];
    for (let i = 0; i < 64; i++) {
      const x = w[i - 15], y = w[i - 2];
      w[i] = i < 16 ? words.getInt32(block + 4 * i)
        : (w[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + w[i - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10))) | 0;
      const t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + fraction(Math.cbrt(primes[i])) + w[i];
      const t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      [a, b, c, d, e, f, g, h] = [(t1 + t2) | 0, a, b, c, (d + t1) | 0, e, f, g];
    }
    state = [a, b, c, d, e, f, g, h].map((word, i) => (state[i] + word) | 0);
  }
  return state.flatMap((word) => [24, 16, 8, 0].map((shift) => (word >>> shift) & 0xff));
}

// Returns the code in hexadecimal.
export function hmac(secret, message) {
  const encoder = new TextEncoder(), given = encoder.encode(secret), key = given.length > 64 ? sha256(given) : given;
  const pad = (mask) => Array.from({ length: 64 }, (_, i) => (key[i] ?? 0) ^ mask);
  const code = sha256([...pad(0x5c), ...sha256([...pad(0x36), ...encoder.encode(message)])]);
  return code.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
