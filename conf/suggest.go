package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/conf/typo"
)

// suggestKey returns the hint that ends the message about an unknown key.
func suggestKey(key string, settings []setting) string {
	var known []string
	for _, s := range settings {
		known = append(known, s.key)
	}
	match := synonyms[typo.Normalize(key)]
	if !slices.Contains(known, match) {
		match = nearest(key, known)
	}
	if match == "" {
		return "; see docs/reference/job-file.md for the keys"
	}
	return fmt.Sprintf("; did you mean %q?", match)
}

// synonyms maps other tools' names for a setting, after typo.Normalize, to Sluice's key.
var synonyms = map[string]string{
	"map":         "mapper",
	"numreducers": "reducers", "reducercount": "reducers", "numreducetasks": "reducers", "reducetasks": "reducers", "partitions": "reducers",
	"in":        "input",
	"out":       "output",
	"overwrite": "if_exists", "force": "if_exists",
	"retries": "attempts", "maxretries": "attempts",
	"delimiter": "separator", "sep": "separator",
	"environment": "env", "cmdenv": "env",
	"fields": "columns", "select": "columns", "usecols": "columns",
	"schema":    "output_columns",
	"inputpath": "input", "inputfile": "input", "inputdir": "input",
	"charset": "encoding",
	"codec":   "compress",
	"rounds":  "max", "iterations": "max", "times": "max",
	"loop": "repeat", "iterate": "repeat",
	"stage": "step", "stages": "step",
	"tz": "timezone", "zone": "timezone",
	"parameters": "params", "vars": "params", "variables": "params",
	"cron": "schedule", "crontab": "schedule",
	"webhook": "notify", "alert": "notify", "notification": "notify", "notifications": "notify",
	"memory": "task_memory", "mem": "task_memory", "maxmemory": "task_memory", "memorylimit": "task_memory",
	"slots": "max_running", "workers": "max_running", "parallelism": "max_running", "concurrency": "max_running",
	"cpus": "task_cpus", "cpu": "task_cpus", "cores": "task_cpus", "vcores": "task_cpus", "threads": "task_cpus", "numcpus": "task_cpus",
	"gpus": "task_gpus", "gpu": "task_gpus", "numgpus": "task_gpus",
	"label": "needs", "labels": "needs", "constraint": "needs", "queue": "pool", "owner": "pool",
	"skiprows": "title_lines", "skiplines": "title_lines",
	"key": "key_fields", "keys": "key_fields",
}

// nearest returns the choice that word is a typo for or, failing that, the longest choice that word
// contains, as input_path contains input. It returns "" if there is none.
func nearest(word string, choices []string) string {
	var contained string
	for _, choice := range choices {
		if len(choice) > len(contained) && strings.Contains(typo.Normalize(word), typo.Normalize(choice)) {
			contained = choice
		}
	}
	return cmp.Or(typo.Nearest(word, choices), contained)
}
