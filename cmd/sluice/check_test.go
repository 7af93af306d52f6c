package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckRaisesNoAlarmOnTheExamples(t *testing.T) {
	jobs, err := filepath.Glob("../../examples/*/job.toml")
	if err != nil || len(jobs) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, job := range jobs {
		t.Run(filepath.Base(filepath.Dir(job)), func(t *testing.T) {
			t.Parallel()
			if said, err := exec.Command("sluice", "check", job).CombinedOutput(); err != nil || strings.Contains(string(said), "sluice: warning") {
				t.Errorf("%v\n%s", err, said)
			}
		})
	}
}
