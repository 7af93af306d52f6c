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
	env          []string
}

func newReader(t *testing.T) reader {
	t.Parallel()
	return reader{t: t, folder: t.TempDir(), home: t.TempDir()}
}

// bash gives a script's stdout and stderr as a terminal would show them.
func (r reader) bash(script string) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), testbed.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Env = r.folder, append(os.Environ(), "SHELL=bash", "SLUICE_TOKEN=", "SLUICE_TOKEN_FILE=", "HADOOP_CONF_DIR=")
	shell.Env = append(shell.Env, r.env...)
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
			script += transcriptStandIns.apply(strings.TrimSuffix(command, "\n")) + "\n"
		} else if line == "…\n" {
			pattern += ".*"
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	printed, err := r.bash(r.withServers(script))
	printed = standInAddress.ReplaceAllString(printed, "127.0.0.1:$1")
	if err != nil || !regexp.MustCompile(`(?s)\A`+pattern+`\z`).MatchString(printed) {
		r.t.Fatalf("the page shows\n%s\nbut that printed (%v)\n%s", transcript, err, printed)
	}
}

// withServers starts the stand-ins that a script needs. It refuses one that would reach another host.
func (r reader) withServers(script string) string {
	if strings.Contains(strings.NewReplacer("://$", "", "s3://bucket/", "").Replace(script), "://") {
		r.t.Fatalf("this names a host that has no stand-in:\n%s", script)
	}
	if strings.Contains(script, "$cluster") {
		script = "start_cluster\n" + script
	}
	return fmt.Sprintf(". %q\n%s", must(filepath.Abs("testdata/stand-ins.bash"))(r.t), script)
}

func (r reader) save(file block) {
	r.mustRun(fmt.Sprintf("install -D -m 644 /dev/stdin %q <<'END'\n%sEND", file.file, file.code))
}

// TestTheREADMEsWork follows the project's README, and those of the examples.
func TestTheREADMEsWork(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	// The install commands are tested by make install-test.
	typed := regexp.MustCompile(`(?m)^(sluice|cat) .*\n`)
	for _, page := range manual(t) {
		// TestExamples covers the pages whose only command prints the result.
		if shown := page.blocks(); !page.isREADME() || len(shown) == 1 && strings.HasSuffix(shown[0].code, "job.toml --output -\n") {
			continue
		}
		t.Run(page.name, func(t *testing.T) {
			r := newReader(t)
			if folder := filepath.Dir(page.name); strings.HasPrefix(folder, "examples/") {
				r.mustRun(fmt.Sprintf("mkdir examples; cp -R %q %[1]q/../lib examples; rm -rf %q/out", must(filepath.Abs(checkout+folder))(t), folder))
			}
			for _, block := range page.blocks() {
				switch {
				case block.file != "":
					r.save(block)
				case block.language == "console":
					r.follow(block.code)
				default:
					r.mustRun(strings.Join(typed.FindAllString(block.code, -1), ""))
				}
			}
		})
	}
}

// TestShownCommandsRun runs each group of lines that a page or a --help shows outside a worked example.
// The files and jobs that they speak of come from testdata/setting.bash.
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
		for _, block := range page.blocks() {
			followed := page.isREADME() || page.isGuide() && block.language == "console"
			if !followed && slices.Contains([]string{"", "sh", "console"}, block.language) {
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
				if regexp.MustCompile(`[ ='"][/~]`).MatchString(script) {
					t.Fatalf("this names a path that has no stand-in:\n%s", script)
				}
				r.mustRun(r.withServers(fmt.Sprintf(". %q\n%s", setting, script)))
			})
		}
	}
}

var (
	// shownCommand matches a sluice command line, without any prompt, crontab fields, comment or final &.
	shownCommand = regexp.MustCompile(`(?m)^(?:\$ |[0-9* ]+ /usr/local/bin/)?((?:sluice|hadoop|export SLUICE_\S+|id=\$\(sluice) .*?)(?: &| +#.*)?$`)
	// placeStandIns replace the manual's hosts and paths, so that a command stays on loopback and in its folder.
	placeStandIns = standIns{
		{`nats://head:4222`, "$$cluster"},
		{`^(.*)nats://n1:4222\S*`, "start_nats; $1$$nats"},
		{`^(.* --ssh) \S+`, "stand_in_for_ssh; $1 here"},
		{`^sluice coordinator( --(data|http|pools) \S+)*$`, "$0 --listen 127.0.0.1:4222"},
		{`(127\.0\.0\.1|0\.0\.0\.0):(\d{4})`, "$$host:1$2"},
		{`([ =])/(srv|var|tmp)/`, "${1}./$2/"},
		{`\bsluice (coordinator|executor|ui|run .* --watch)\b`, "serve $0"},
	}
	standInAddress = regexp.MustCompile(`127\.\d+\.\d+\.\d+:1(\d{4})\b`)
	// transcriptStandIns also wait for a server or a watch where a reader would pause.
	transcriptStandIns = slices.Concat(standIns{{` 2>\w+\.log &$`, ""}}, placeStandIns, standIns{
		{`^kubectl exec \S+ --`, "SLUICE_CLUSTER=$$cluster"},
		{`^serve sluice ui .*`, `$0; cat "$$log"`},
		{`^sleep \d+;`, "await_run;"},
		{`^sleep \d+ +#.*`, ""}, // serve has waited for each daemon.
	})
	// shownStandIns also supply what a command that is shown alone takes for granted.
	shownStandIns = slices.Concat(placeStandIns, standIns{
		{`^sluice nodes$`, "$0 --cluster $$cluster"},
		{`^sluice schedule (pause|resume|remove)`, "sluice schedule add nightly.toml --cluster $$cluster; $0"},
		{`\b01936f2a\b`, "$$first"},
		{`^sluice kill last$`, "$0 || (($$? == 1))"}, // The job has succeeded by then.
	})
)

// standIns are patterns and their replacements, which apply in order.
type standIns [][2]string

func (s standIns) apply(command string) string {
	for _, standIn := range s {
		command = regexp.MustCompile(standIn[0]).ReplaceAllString(command, standIn[1])
	}
	return command
}

func withStandIns(lines string) (script string) {
	for _, match := range shownCommand.FindAllStringSubmatch(lines, -1) {
		script += shownStandIns.apply(match[1]) + "\n"
	}
	return script
}
