// Preloaded into an agent, which writes nothing of this kind itself. Each SIGUSR2 tries every kind of write in each of
// the folders in $TRIAL_FOLDERS, which must hold a file called "old", and prints the outcomes as one log line.
const fs = require("node:fs");
const { once } = require("node:events");
const { Worker } = require("node:worker_threads");

const IN_WORKER = 'require("node:fs").writeFileSync(require("node:worker_threads").workerData, "x")';
const WRITES = {
  create: (dir) => fs.writeFileSync(`${dir}/new`, "x"),
  append: (dir) => fs.appendFileSync(`${dir}/old`, "x"),
  pool: (dir) => Promise.any(Array.from({ length: 16 }, () => fs.promises.appendFile(`${dir}/old`, "x"))),
  worker: (dir) => once(new Worker(IN_WORKER, { eval: true, workerData: `${dir}/worker` }), "exit"),
  mkdir: (dir) => fs.mkdirSync(`${dir}/folder`),
  symlink: (dir) => fs.symlinkSync("old", `${dir}/link`),
  remove: (dir) => fs.unlinkSync(`${dir}/old`),
};

process.on("SIGUSR2", async () => {
  const outcomes = [];
  for (const dir of process.env.TRIAL_FOLDERS.split(":")) {
    const outcome = {};
    for (const [name, write] of Object.entries(WRITES)) {
      try {
        await write(dir);
        outcome[name] = "done";
      } catch (error) {
        outcome[name] = (error.errors?.[0] ?? error).code;
      }
    }
    outcomes.push(outcome);
  }
  fs.writeFileSync("/dev/null", "x");
  console.log(JSON.stringify({ msg: "tried", outcomes }));
});
