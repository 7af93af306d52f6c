package pipes

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"sluice/pipes/internal/supervisor"
)

// A stage is one command of the pipeline that ends a Command, and so gives it its status.
type stage struct {
	// program is the base name of what the stage runs, or empty if that is not plain to see.
	program string
	text    string
}

func (s stage) isHead() bool { return s.program == "head" || s.program == "ghead" }

func (s stage) isGrep() bool {
	return slices.Contains([]string{
		"grep", "egrep", "fgrep", "ggrep", "zgrep", "zegrep", "zfgrep", "bzgrep", "xzgrep", "zstdgrep", "rg",
	}, s.program)
}

// A script is shell text, ready to run.
type script struct {
	text   string
	stages []stage
	// reports is set if text writes the status of each stage to the report descriptor when the
	// pipeline fails. Otherwise there is at most one stage, whose status is the shell's.
	reports bool
}

// prepareScript finds the last pipeline of text and has it report on its stages. It leaves text
// that it cannot parse for bash to run or to explain.
func prepareScript(text string) script {
	file, err := parseScript(text)
	if err != nil {
		return script{text: text}
	}
	pipeline := lastPipeline(file.Stmts)
	if pipeline == nil {
		return script{text: text}
	}
	commands := stagesOf(pipeline)
	prepared := script{text: text}
	for _, command := range commands {
		prepared.stages = append(prepared.stages, stage{programOf(command), text[command.Pos().Offset():endOf(command)]})
	}
	if len(commands) == 1 && pipeline == file.Stmts[0] {
		return prepared
	}
	// An ERR trap sees PIPESTATUS even under set -e and, unlike ||, changes nothing about how the
	// stages run. It adds no line, so bash's messages keep their line numbers.
	start, end := commands[0].Pos().Offset(), endOf(commands[len(commands)-1])
	prepared.text = fmt.Sprintf(`%s{ trap 'builtin echo "${PIPESTATUS[@]}" >&%d' ERR; %s; }%s`,
		text[:start], supervisor.ReportDescriptor, text[start:end], text[end:])
	prepared.reports = true
	if _, err := parseScript(prepared.text); err != nil {
		return script{text: text} // It ends in a backslash, say.
	}
	return prepared
}

func parseScript(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(text), "")
}

// lastPipeline returns the pipeline or simple command that ends a list, or nil if the list ends
// in something else, such as a loop.
func lastPipeline(list []*syntax.Stmt) *syntax.Stmt {
	if len(list) == 0 {
		return nil
	}
	last := list[len(list)-1]
	if last == nil || last.Negated || last.Background || last.Coprocess {
		return nil
	}
	switch command := last.Cmd.(type) {
	case *syntax.CallExpr:
		if (stage{program: programOf(last)}).isPlain() {
			return nil
		}
		return last
	case *syntax.BinaryCmd:
		if isPipe(command) {
			return last
		}
		return lastPipeline([]*syntax.Stmt{command.Y})
	case *syntax.Block:
		return lastPipeline(command.Stmts)
	case *syntax.Subshell:
		return lastPipeline(command.Stmts)
	case *syntax.TimeClause:
		return lastPipeline([]*syntax.Stmt{command.Stmt})
	}
	return nil
}

// isPlain reports whether no rule is particular to the stage.
func (s stage) isPlain() bool { return !s.isGrep() && !s.isHead() }

func isPipe(command *syntax.BinaryCmd) bool {
	return command.Op == syntax.Pipe || command.Op == syntax.PipeAll
}

func stagesOf(pipeline *syntax.Stmt) []*syntax.Stmt {
	if command, ok := pipeline.Cmd.(*syntax.BinaryCmd); ok && isPipe(command) {
		return append(stagesOf(command.X), stagesOf(command.Y)...)
	}
	return []*syntax.Stmt{pipeline}
}

// endOf is the offset past a command's last word: before any semicolon or here-document's body.
func endOf(command *syntax.Stmt) (end uint) {
	if command.Cmd != nil {
		end = command.Cmd.End().Offset()
	}
	for _, redirect := range command.Redirs {
		end = max(end, redirect.Word.End().Offset())
	}
	return end
}

func programOf(command *syntax.Stmt) string {
	if call, ok := command.Cmd.(*syntax.CallExpr); ok {
		return programName(callWords(call))
	}
	return ""
}
