package pipes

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

// withoutLaunchers finds the program in a simple command, looking past those that only launch another
// and hand on its status, and past their options, numbers and assignments. It returns [""] if there is none.
func withoutLaunchers(words []string) []string {
	launchers := []string{"builtin", "command", "env", "exec", "nice", "stdbuf", "timeout"}
	for i, word := range words {
		isSetting := i > 0 && (strings.IndexAny(word, "-0123456789") == 0 || strings.Contains(word, "="))
		if !isSetting && !slices.Contains(launchers, path.Base(word)) {
			return words[i:]
		}
	}
	return []string{""}
}

func programName(words []string) string {
	_, name := path.Split(withoutLaunchers(words)[0])
	return name
}

func literalWords(file *syntax.File) (words []string) {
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

// literal removes a word's quotes. It reports false if the word's value depends on anything else.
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
