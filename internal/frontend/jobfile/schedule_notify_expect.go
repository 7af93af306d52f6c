package jobfile

import (
	"path/filepath"
	"slices"
	"strings"

	"sluice/conf"
	"sluice/internal/counter"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
)

// LoadNotify returns the name and Notify of a job, even if the rest of its file is invalid.
func LoadNotify(path string) (name string, to *plan.Notify) {
	name, written := conf.LoadNotify(path)
	folder, _ := folderOf(path) // On error, the notify command runs in the current folder.
	return name, notify(written, folder)
}

// CanonicalPath returns the absolute path that identifies a job file, whichever way it was named.
func CanonicalPath(path string) (string, error) {
	folder, err := folderOf(path)
	return filepath.Join(folder, filepath.Base(path)), err
}

func notify(n *conf.Notify, folder string) *plan.Notify {
	if n == nil {
		return nil
	}
	to := &plan.Notify{URL: n.URL, URLEnv: n.URLEnv, OnFailure: slices.Contains(n.On, "failure"), OnSuccess: slices.Contains(n.On, "success")}
	if n.Command != nil {
		to.Command, to.Folder = n.Command.Argv, folder
		if len(to.Command) == 0 {
			to.Command = []string{"bash", "-o", "pipefail", "-c", n.Command.Script}
		}
	}
	return to
}

func (c *compiler) schedule() (*plan.Schedule, error) {
	written := c.job.Schedule
	if written == nil {
		return nil, nil
	}
	if _, err := calendar.ParseCron(written.Cron, c.zone); err != nil && written.Cron != "" {
		return nil, written.Errorf("cron", "cron %w", err)
	}
	schedule := &plan.Schedule{
		Cron: strings.Join(strings.Fields(written.Cron), " "), SkipOverlap: written.Overlap == "skip",
		OnInput: written.OnInput, Retries: written.Retries,
	}
	if written.Has("catch_up") {
		schedule.CatchUp = &written.CatchUp
	}
	return schedule, nil
}

func (c *compiler) conditions(job *plan.Job, files *ship.Bundle) (conditions []plan.Condition) {
	unmentioned := func(word string) bool {
		// A name with a digit, such as http.500, is probably built from the data.
		return !strings.ContainsAny(word, "0123456789") && !mentions(job, files, word)
	}
	for _, written := range c.job.Expect {
		conditions = append(conditions, plan.Condition{
			Counter: written.Counter, Operator: written.Operator, Limit: written.Limit,
			NotInCode:     slices.ContainsFunc(strings.Split(written.Counter, "."), unmentioned),
			ExactlyInCode: mentions(job, files, ":"+counter.KeyOf(written.Counter)+","),
		})
	}
	return conditions
}
