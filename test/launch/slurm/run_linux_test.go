//go:build launch

package slurm

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func numbers(count int) (text string) {
	for i := range count {
		text += fmt.Sprintln(i + 1)
	}
	return text
}

// together is a shell command that waits until so many tasks of a step are running at once.
func (s *site) together(step string, tasks int) string {
	return fmt.Sprintf("touch %[1]s.$line; until [ $(ls %[1]s.* | wc -l) -ge %d ]; do sleep 0.1; done", s.at(step), tasks)
}

func TestUsesWhatWasGranted(t *testing.T) {
	s := newSite(t, "CPUs=2 RealMemory=2000 Gres=gpu:2", "CPUs=2 RealMemory=2000 Gres=gpu:2", "CPUs=4 RealMemory=4000")
	// A module's program, library and Python package. The library is the system's zlib under another name.
	s.write("apps/bin/report", "#!/usr/bin/python3\nimport ctypes, os, sys, greeting\nctypes.CDLL('libmodule.so')\n"+
		"print(greeting.WORD, os.uname().nodename, os.environ['SLUICE_SLOT'], os.environ.get('SECRET'))\n")
	s.write("apps/python/greeting.py", "WORD = 'hello'\n")
	s.slurm("chmod +x apps/bin/report; mkdir apps/lib; cp /lib/*/libz.so.1 apps/lib/libmodule.so")
	s.write("five", numbers(5))
	s.write("three", numbers(3))
	job := func(input, keys, mapper string) string {
		return fmt.Sprintf("input = %q\nlines_per_task = 1\n%s\nmapper = '''read line; %s'''\n", input, keys, mapper)
	}
	s.write("cpus.toml", job("five", `output = "cpus"`+"\nreducer = 'cat'", s.together("cpu", 5)+"; report"))
	s.write("gpus.toml", job("three", `output = "gpus"`+"\ntask_gpus = 1", s.together("gpu", 3)+"; echo $(hostname) $CUDA_VISIBLE_DEVICES"))
	// Each node has 400 MiB for each processor, so a second task of 500 MiB must never start beside the first.
	s.write("memory.toml", job("five", `output = "memory"`+"\ntask_memory = '500MiB'\nattempts = 1", "mkdir /tmp/alone; sleep 0.3; rmdir /tmp/alone; echo $line"))
	s.write("labels.toml", job("five", `output = "failed/labels"`+"\nneeds = ['ssd']", "cat"))

	// The variables after the module's are ones that sbatch or a user may set, and that would break a step.
	id := s.submitScript("--nodes=3 --ntasks=5 --mem-per-cpu=400", `
export PATH=$PWD/apps/bin:$PATH LD_LIBRARY_PATH=$PWD/apps/lib PYTHONPATH=$PWD/apps/python SECRET=hidden
export SLURM_EXPORT_ENV=NONE SLURM_LABELIO=1 SRUN_CPUS_PER_TASK=8 SLURM_NTASKS_PER_NODE=2 SLURM_STDINMODE=none
echo $SLURM_JOB_CPUS_PER_NODE >granted
for job in cpus memory; do sluice run $job.toml --slurm; done
sluice run labels.toml --slurm || echo $? >refused
`)
	s.awaitEnd(id, "COMPLETED")
	s.wantLines("granted", "2(x2),1")
	s.wantLines("cpus/part-*", "hello n1 0 None", "hello n1 1 None", "hello n2 0 None", "hello n2 1 None", "hello n3 0 None")
	s.wantLines("memory/part-*", strings.Fields(numbers(5))...)
	s.wantLines("refused", "2")

	s.awaitEnd(s.submitScript("--nodes=2 --cpus-per-task=2 --gpus=3 --mem=0", "sluice run gpus.toml --slurm"), "COMPLETED")
	s.wantLines("gpus/part-*", "n1 0", "n1 1", "n2 0")
	s.wantNothingLeft(s.nodes...)
	if s.exists(".sluice*") || s.exists(".*.sluice") {
		t.Errorf("left beside the outputs: %q", s.glob(".*"))
	}
}

// heldJob is a job whose maps record their node in the folder started, and then wait for the file proceed.
func (s *site) heldJob(input, output string) string {
	s.write("started/.keep", "")
	return fmt.Sprintf(`input = %q
output = %q
lines_per_task = 1
reducer = "cat"
mapper = 'read line; touch %s/$(hostname); until [ -e %s ]; do sleep 0.1; done; echo $line'
`, input, output, s.at("started"), s.at("proceed"))
}

func TestANodeFails(t *testing.T) {
	s := newSite(t, "CPUs=1", "CPUs=1", "CPUs=1")
	// The job file, the input, the output and the program itself are on the first node alone.
	s.nodes[0].Write("/var/tmp/job/job.toml", s.heldJob("in", "out"))
	s.nodes[0].Write("/var/tmp/job/in", numbers(6))
	id := s.submitScript("--nodes=3 --no-kill", `
mv bin/sluice /var/tmp
/var/tmp/sluice run /var/tmp/job/job.toml --slurm
cp -R /var/tmp/job/out .
`)
	s.awaitIn(id, "a map on each node", func() bool { return len(s.glob("started/n?")) == 3 })

	token := regexp.MustCompile(`\b[A-Z2-7]{26}\b`)
	shown := s.slurm("scontrol show job --details; scontrol show step")
	for _, node := range s.nodes {
		for id, command := range node.Processes() {
			environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", id)) // The process may have ended.
			shown += command + "\n" + string(environment) + "\n"
		}
	}
	if !strings.Contains(shown, "srun --job-name=sluice") || token.MatchString(shown) {
		t.Errorf("the token %q is in, or srun is missing from:\n%s", token.FindString(shown), shown)
	}

	if beside := s.nodes[0].Must("ls", "-A", "/var/tmp/job"); strings.Contains(beside, "progress") {
		t.Errorf("the checkpoint is where other nodes cannot see it: %s", beside)
	}

	s.nodes[2].Kill()
	s.slurm("scontrol update NodeName=n3 State=DOWN Reason=test")
	s.write("proceed", "")
	s.awaitEnd(id, "COMPLETED")
	s.wantLines("out/part-*", strings.Fields(numbers(6))...)
	s.wantNothingLeft(s.nodes[:2]...)
}

func TestCancelLeavesNothing(t *testing.T) {
	s := newSite(t, "CPUs=1", "CPUs=1")
	s.write("job.toml", s.heldJob("in", "out"))
	s.write("in", numbers(2))
	id := s.submit("bin/run.sbatch job.toml")
	s.awaitIn(id, "a map on each node", func() bool { return len(s.glob("started/n?")) == 2 })
	s.slurm("scancel " + id)
	s.awaitEnd(id, "CANCELLED")
	s.wantNothingLeft(s.nodes...)
	if log := s.read("log"); s.exists("out") || s.exists(".out.sluice") || !strings.Contains(log, "--resume") {
		t.Errorf("the shared folder holds %q", s.glob("*"))
	}

	// salloc runs the command on the login machine, which is not one of the nodes.
	s.write("proceed", "")
	s.slurm("salloc --nodes=2 sluice run job.toml --slurm")
	s.wantLines("out/part-*", "1", "2")
	if again := s.slurm("salloc --nodes=1 --nodelist=n2 sluice run job.toml --slurm --if-exists update 2>&1"); !strings.Contains(again, "up to date") {
		t.Errorf("with nothing changed, the job printed:\n%s", again)
	}
	s.wantNothingLeft(s.nodes...)
}
