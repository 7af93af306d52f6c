package conf

import (
	"fmt"
	"slices"
	"strings"
)

// suggestKey gives the end of a message about an unknown key.
func suggestKey(key string, settings []setting) string {
	var known []string
	for _, s := range settings {
		known = append(known, s.key)
	}
	match := synonym(squash(key))
	if !slices.Contains(known, match) {
		match = nearest(key, known)
	}
	if match == "" {
		return "; see docs/job-file.md for the keys"
	}
	return fmt.Sprintf("; did you mean %q?", match)
}

// synonym gives the key for what other tools call a setting.
func synonym(squashed string) string {
	switch squashed {
	case "map":
		return "mapper"
	case "numreducers", "reducercount", "numreducetasks", "reducetasks", "partitions":
		return "reducers"
	case "in":
		return "input"
	case "out":
		return "output"
	case "overwrite", "force":
		return "if_exists"
	case "retries", "maxretries":
		return "attempts"
	case "delimiter", "sep":
		return "separator"
	case "environment", "cmdenv":
		return "env"
	case "charset":
		return "encoding"
	case "codec":
		return "compress"
	case "rounds", "iterations", "times":
		return "max"
	case "loop", "iterate":
		return "repeat"
	case "stage", "stages":
		return "step"
	case "tz", "zone":
		return "timezone"
	case "parameters", "vars", "variables":
		return "params"
	case "cron", "crontab":
		return "schedule"
	case "webhook", "alert", "notification", "notifications":
		return "notify"
	case "memory", "mem", "maxmemory", "memorylimit":
		return "task_memory"
	case "slots", "workers", "threads", "parallelism", "concurrency":
		return "max_running"
	case "skiprows", "skiplines":
		return "title_lines"
	case "key", "keys":
		return "key_fields"
	}
	return ""
}

// nearest finds the choice that word is a slip for or, failing that, the longest one that is part
// of word or that word begins. It returns "" if there is none.
func nearest(word string, choices []string) string {
	word = squash(word)
	slip, part, fewest := "", "", min(len(word)/3, 3)+1
	for _, choice := range choices {
		plain := squash(choice)
		if edits := distance(word, plain); edits < fewest {
			slip, fewest = choice, edits
		}
		overlaps := strings.Contains(word, plain) || len(word) > 1 && strings.HasPrefix(plain, word)
		if overlaps && len(choice) > len(part) {
			part = choice
		}
	}
	if slip != "" {
		return slip
	}
	return part
}

// squash drops case and the marks between words, and whatever is too long to be a name.
func squash(word string) string {
	const longest = 64
	return strings.NewReplacer("_", "", "-", "", " ", "", ".", "").Replace(strings.ToLower(word[:min(len(word), longest)]))
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	edits := make([][]int, len(a)+1)
	for i := range edits {
		edits[i] = make([]int, len(b)+1)
		for j := range edits[i] {
			switch {
			case i == 0 || j == 0:
				edits[i][j] = i + j
			case a[i-1] == b[j-1]:
				edits[i][j] = edits[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				edits[i][j] = 1 + min(edits[i-2][j-2], edits[i-1][j], edits[i][j-1])
			default:
				edits[i][j] = 1 + min(edits[i-1][j-1], edits[i-1][j], edits[i][j-1])
			}
		}
	}
	return edits[len(a)][len(b)]
}
