package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckRaisesNoAlarmOnTheExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	jobs, err := filepath.Glob("../../examples/*/job.toml")
	if err != nil || len(jobs) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, job := range jobs {
		name := filepath.Base(filepath.Dir(job))
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(job), "requirements.txt")); err == nil {
				t.Skip("it would download packages")
			}
			t.Parallel()
			if said, err := exec.Command("sluice", "check", job).CombinedOutput(); err != nil || strings.Contains(string(said), "sluice: warning") {
				t.Errorf("%v\n%s", err, said)
			}
		})
	}
}
