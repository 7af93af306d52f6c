package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func reportRequests(t *testing.T, documents []document) []string { return reportDay(t, documents, "") }

// reportDay reports the requests whose time starts with day.
func reportDay(t *testing.T, documents []document, day string) (lines []string) {
	type total struct{ requests, errors, bytes int }
	byPath := map[string]total{}
	for _, d := range documents {
		if strings.HasSuffix(d.name, ".gz") {
			d.text = string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(d.text)))(t)))(t))
		}
		for line := range strings.Lines(d.text) {
			if !strings.Contains(line, "["+day) || !strings.Contains(line, `] "`) {
				continue
			}
			quoted, path := strings.Split(line, `"`), "-"
			if request := strings.Fields(quoted[1]); len(request) == 3 {
				path, _, _ = strings.Cut(request[1], "?")
			}
			answer, sum := strings.Fields(quoted[2]), byPath[path]
			if answer[0][0] == '5' {
				sum.errors++
			}
			byPath[path] = total{sum.requests + 1, sum.errors, sum.bytes + must(strconv.Atoi(answer[1]))(t)}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		lines = append(lines, fmt.Sprintf("%s\t%d\t%d\t%d", path, byPath[path].requests, byPath[path].errors, byPath[path].bytes))
	}
	return lines
}

// TestCrontabLine runs the example's line as cron does: by sh, in the home folder, with a bare environment.
func TestCrontabLine(t *testing.T) {
	t.Parallel()
	home, folder := t.TempDir(), t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples/nginx")); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(folder, "crontab")))(t))), "\n")
	line := strings.NewReplacer(
		"/usr/local/bin/sluice", must(exec.LookPath("sluice"))(t), "/srv/nginx-report", folder, "/var/log/nginx", folder+"/input",
	).Replace(strings.SplitN(lines[len(lines)-1], " ", 6)[5])
	mail := func(day string) (string, int) {
		sh := exec.Command("/bin/sh", "-c", line+" --at "+day+"T07:15")
		sh.Dir, sh.Env = home, []string{"HOME=" + home, "PATH=/usr/bin:/bin:" + filepath.Dir(must(exec.LookPath("python3"))(t))}
		text, _ := sh.CombinedOutput() // The exit code says more.
		return string(text), sh.ProcessState.ExitCode()
	}
	for range 2 {
		if text, code := mail("2026-12-25"); text != "" || code != 0 {
			t.Fatalf("exit code %d: %s", code, text)
		}
	}
	got := must(os.ReadFile(filepath.Join(folder, "out/2026-12-24/part-00000")))(t)
	if want := strings.Join(reportDay(t, readDocuments(t, folder), "24/Dec/2026"), "\n") + "\n"; string(got) != want {
		t.Errorf("the report is\n%s\nwant\n%s", got, want)
	}
	if text, code := mail("2026-12-26"); !strings.Contains(text, `access.log-20261226*" matches nothing`) || code != 2 {
		t.Errorf("with a log missing, exit code %d: %s", code, text)
	}
}

func TestTheWeeksReportReadsOnlyTheNewLog(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	home := t.TempDir()
	run := func(cache, day string) (report, summary string) {
		var stderr strings.Builder
		sluice := exec.Command("sluice", "run", "../../examples/nginx/week.toml", "--at", day, "--output", "-")
		sluice.Env, sluice.Stderr = append(os.Environ(), "XDG_CACHE_HOME="+filepath.Join(home, cache)), &stderr
		return string(must(sluice.Output())(t)), stderr.String()
	}
	before, _ := run("used", "2026-12-24")
	got, summary := run("used", "2026-12-25")
	if want, _ := run("empty", "2026-12-25"); got != want || got == before || !strings.Contains(summary, "3 maps (2 reused)") {
		t.Errorf("the report is\n%s\nwant\n%s\n%s", got, want, summary)
	}
}
