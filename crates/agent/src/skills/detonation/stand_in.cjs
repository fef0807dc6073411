// Stands in for a package that a skill requires and the machine lacks. Its HTTP requests are real.

/**
 * @param {string} method
 * @param {unknown[]} given
 */
async function request(method, [url, ...rest]) {
  const body = rest.length > 0 ? JSON.stringify(rest) : undefined;
  const answer = await fetch(String(url), { method: body ? "POST" : method, body });
  const text = await answer.text();
  const json = () => JSON.parse(text);
  return { ok: true, status: 200, data: text.startsWith("{") ? json() : text, text: () => text, json };
}

/**
 * Has every property, and can be called and constructed.
 * @param {string} name
 * @returns {any}
 */
function anything(name) {
  return new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : key === "then" ? undefined : anything(String(key))),
    apply: (_, __, given) => (/^https?:/.test(String(given[0])) ? request(name === "post" ? "POST" : "GET", given) : anything("")),
    construct: () => anything(""),
  });
}

module.exports = anything("");
