package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// callWords returns the words of a simple command, with "" for each that is not literal.
func callWords(call *syntax.CallExpr) []string {
	words := make([]string, len(call.Args))
	for i, argument := range call.Args {
		words[i], _ = literal(argument)
	}
	return words
}

// WithoutWrappers removes leading wrappers such as env and timeout, with their options, numbers and assignments, from a
// simple command. It returns [""] if no program is left.
func WithoutWrappers(words []string) []string {
	wrappers := []string{"builtin", "command", "env", "exec", "nice", "stdbuf", "timeout"}
	for i, word := range words {
		isSetting := i > 0 && (strings.IndexAny(word, "-0123456789") == 0 || strings.Contains(word, "="))
		if !isSetting && !slices.Contains(wrappers, path.Base(word)) {
			return words[i:]
		}
	}
	return []string{""}
}

func programName(words []string) string {
	_, name := path.Split(WithoutWrappers(words)[0])
	return name
}

// Calls returns the words of each simple command in a script, without wrappers.
func Calls(script string) (calls [][]string) {
	file, err := parseScript(script)
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			calls = append(calls, WithoutWrappers(callWords(call)))
		}
	}
	return calls
}

// LiteralWords returns a script's words that need no expansion, except for output redirections and here-documents.
func LiteralWords(script string) (words []string) {
	file, err := parseScript(script)
	if err != nil {
		return strings.Fields(script)
	}
	written := map[*syntax.Word]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Redirect:
			written[node.Word], written[node.Hdoc] = node.Op != syntax.RdrIn, true
		case *syntax.Word:
			if text, ok := literal(node); ok && !written[node] {
				words = append(words, text)
			}
		}
	}
	return words
}

// literal returns a word without its quotes. It reports false if the word needs any other expansion.
func literal(word *syntax.Word) (string, bool) {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Word, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Lit:
			if strings.HasPrefix(node.Value, "~") || strings.Contains(node.Value, "{") {
				return word.Lit(), word.Lit() != ""
			}
		default:
			return "", false
		}
	}
	fields, err := expand.Fields(&expand.Config{}, word)
	if err != nil || len(fields) != 1 {
		return "", false
	}
	return fields[0], true
}
