// Puts a proxy, which lets us watch its calls, in place of a function, method or class.
//
// A proxy keeps the original's name, length, prototype and properties such as `promisify.custom`.
"use strict";

// Taken now, since the server may replace them.
const { apply, construct, defineProperty, get, getOwnPropertyDescriptor } = Reflect;

/**
 * @param {any} owner
 * @param {string} name A function of `owner`, if it has one.
 * @param {(proceed: () => any, args: any[], self: any) => unknown} handle Must not fail by itself.
 */
function around(owner, name, handle) {
  const original = owner && get(owner, name);
  if (typeof original !== "function") return;
  // A bound builtin adds no frame to the stack.
  /** @type {Function} */
  const value = new Proxy(original, {
    apply: (target, self, args) => handle(apply.bind(null, target, self, args), args, self),
    construct(target, args, newTarget) {
      const proceed = construct.bind(null, target, args, newTarget === value ? target : newTarget);
      return /** @type {object} */ (handle(proceed, args, undefined));
    },
  });
  const { enumerable = false, writable = true } = getOwnPropertyDescriptor(owner, name) ?? {};
  if (!defineProperty(owner, name, { value, enumerable, writable, configurable: true })) return;
  if (original.prototype?.constructor === original) {
    defineProperty(original.prototype, "constructor", { value });
  }
}

/**
 * Runs a part of the instrumentation, whose faults must never reach the server.
 * @template T
 * @param {() => T} observe
 * @returns {T | undefined}
 */
function quietly(observe) {
  try {
    return observe();
  } catch {
    return undefined;
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(args: any[], self: any) => void} observe
 */
function before(owner, name, observe) {
  around(owner, name, (proceed, args, self) => {
    quietly(() => observe(args, self));
    return proceed();
  });
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(result: any, args: any[], self: any) => void} observe Not called if the function throws.
 */
function after(owner, name, observe) {
  around(owner, name, (proceed, args, self) => {
    const result = proceed();
    quietly(() => observe(result, args, self));
    return result;
  });
}

module.exports = { after, around, before, quietly };
