// Makes the calls in calls.json on out.wasm, for other_machines.py.
const fs = require("fs");

const { exports: wasm } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("out.wasm")), {});
wasm.memory.grow(256);
const memory = Buffer.from(wasm.memory.buffer);

const replies = JSON.parse(fs.readFileSync("calls.json")).map(({ name, objects, args }) => {
  let free = wasm.__heap_base.value;
  const places = objects.map((hex) => {
    const start = (free + 7) & ~7;
    free = start + memory.write(hex, start, "hex");
    return [start, free];
  });
  const passed = args.map((arg) => ("object" in arg ? places[arg.object][0] : arg.big ? BigInt(arg.big) : +arg.small));
  const result = wasm[name](...passed);
  return {
    result: result === undefined ? null : String(result),
    objects: places.map(([start, end]) => memory.toString("hex", start, end)),
  };
});
process.stdout.write(JSON.stringify(replies));
