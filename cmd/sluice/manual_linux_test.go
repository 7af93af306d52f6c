package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/test/testbed"
)

// A reader is someone who types the manual's commands, in a folder and with a history of their own.
type reader struct {
	t            *testing.T
	folder, home string
}

func newReader(t *testing.T) reader {
	t.Parallel()
	return reader{t, t.TempDir(), t.TempDir()}
}

// bash gives a script's stdout and stderr as a terminal would show them.
func (r reader) bash(script string) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), testbed.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Env = r.folder, append(os.Environ(), "SHELL=bash", "SLUICE_TOKEN=", "SLUICE_TOKEN_FILE=", "HADOOP_CONF_DIR=")
	for _, name := range baseFolders {
		shell.Env = append(shell.Env, name+"="+filepath.Join(r.home, name))
	}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	printed, err := shell.CombinedOutput()
	return string(printed), err
}

func (r reader) mustRun(script string) {
	if printed, err := r.bash("set -eo pipefail\n" + script); err != nil {
		r.t.Fatalf("%v from\n%s\nwhich printed\n%s", err, script, printed)
	}
}

// follow types a transcript's commands, and compares what they print, in which … stands for anything.
func (r reader) follow(transcript string) {
	var script, pattern string
	for line := range strings.Lines(transcript) {
		if command, typed := strings.CutPrefix(line, "$ "); typed {
			script += command
		} else if line == "…\n" {
			pattern += ".*"
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	if printed, err := r.bash(script); err != nil || !regexp.MustCompile(`(?s)\A`+pattern+`\z`).MatchString(printed) {
		r.t.Fatalf("the page shows\n%s\nbut that printed (%v)\n%s", transcript, err, printed)
	}
}

// split divides a page into the part that a reader can follow from an empty folder, and the part that is reference.
func (p page) split() (walkThrough, reference page) {
	at := 0
	switch {
	case p.name == "docs/guides/first-job.md" || strings.HasSuffix(p.name, "README.md"):
		at = len(p.text)
	case slices.Contains([]string{"tables", "recipes", "output-formats", "resources", "parameters", "graph-algorithms"}, strings.TrimSuffix(filepath.Base(p.name), ".md")):
		at = strings.Index(p.text, "\n## ")
	}
	return page{p.name, p.text[:at]}, page{p.name, p.text[at:]}
}

// TestTheWalkThroughsWork follows the pages that need nothing but a checkout's examples.
func TestTheWalkThroughsWork(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	// The install commands are tested by make install-test.
	typed := regexp.MustCompile(`(?m)^(sluice|cat) .*\n`)
	for _, page := range manual(t) {
		page, _ := page.split()
		// TestExamples covers the pages whose only command prints the result.
		if shown := page.blocks(); page.text == "" || len(shown) == 1 && strings.HasSuffix(shown[0].code, "job.toml --output -\n") {
			continue
		}
		t.Run(page.name, func(t *testing.T) {
			r := newReader(t)
			if folder := filepath.Dir(page.name); strings.HasPrefix(folder, "examples/") {
				r.mustRun(fmt.Sprintf("mkdir examples; cp -R %q examples; rm -rf %q/out", must(filepath.Abs(checkout+folder))(t), folder))
			}
			for _, block := range page.blocks() {
				switch {
				case block.file != "":
					r.mustRun(fmt.Sprintf("install -D -m 644 /dev/stdin %q <<'END'\n%sEND", block.file, block.code))
				case block.language == "console":
					r.follow(block.code)
				default:
					r.mustRun(strings.Join(typed.FindAllString(block.code, -1), ""))
				}
			}
		})
	}
}

// TestShownCommandsRun runs each group of lines that a reference page or a --help shows. The files,
// jobs and cluster that they speak of come from testdata/setting.bash.
func TestShownCommandsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	setting := must(filepath.Abs("testdata/setting.bash"))(t)
	shown := map[string]string{}
	for _, command := range allCommands(newRoot()) {
		shown[command.CommandPath()+" --help"] = indentation.ReplaceAllString(command.Example, "")
	}
	for _, page := range manual(t) {
		_, reference := page.split()
		for _, block := range reference.blocks() {
			if block.language == "" || block.language == "sh" || block.language == "console" {
				shown[page.name] += block.code + "\n"
			}
		}
	}
	for where, code := range shown {
		for lines := range strings.SplitSeq(code, "\n\n") {
			script := withStandIns(lines)
			if script == "" {
				continue
			}
			t.Run(where, func(t *testing.T) {
				r := newReader(t)
				if elsewhere := regexp.MustCompile(`://[^$]|[ ='"][/~]`); elsewhere.MatchString(script) {
					t.Fatalf("this names a host or a path that has no stand-in:\n%s", script)
				}
				if strings.Contains(script, "$cluster") {
					script = "start_cluster\n" + script
				}
				r.mustRun(fmt.Sprintf(". %q\n%s", setting, script))
			})
		}
	}
}

var (
	// shownCommand matches a sluice command line, without any prompt, crontab fields, comment or final &.
	shownCommand = regexp.MustCompile(`(?m)^(?:\$ |[0-9* ]+ /usr/local/bin/)?((?:sluice|hadoop|export SLUICE_\S+|id=\$\(sluice) .*?)(?: &| +#.*)?$`)
	// standIns replace the manual's hosts and paths, so that a command stays on loopback and in its folder.
	standIns = [][2]string{
		{`nats://head:4222`, "$$cluster"},
		{`^(.*)nats://n1:4222\S*`, "start_nats; $1$$nats"},
		{`^(.* --ssh) \S+`, "stand_in_for_ssh; $1 here"},
		{`^sluice nodes$`, "$0 --cluster $$cluster"},
		{`^sluice schedule (pause|resume|remove)`, "sluice schedule add nightly.toml --cluster $$cluster; $0"},
		{`^sluice coordinator( --(data|http) \S+)*$`, "$0 --listen 127.0.0.1:4222"},
		{`(127\.0\.0\.1|0\.0\.0\.0):(\d{4})`, "$$host:1$2"},
		{`([ =])/(srv|var|tmp)/`, "${1}./$2/"},
		{`\bsluice (coordinator|executor|ui|run .* --watch)\b`, "serve $0"},
		{`\b01936f2a\b`, "$$first"},
		{`^sluice kill last$`, "$0 || (($$? == 1))"}, // The job has succeeded by then.
	}
)

func withStandIns(lines string) (script string) {
	for _, match := range shownCommand.FindAllStringSubmatch(lines, -1) {
		line := match[1]
		for _, standIn := range standIns {
			line = regexp.MustCompile(standIn[0]).ReplaceAllString(line, standIn[1])
		}
		script += line + "\n"
	}
	return script
}
