package jobfile

import (
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
)

// describeShipped tells each command which scripts it names, and the job which files it left behind.
func (c *compiler) describeShipped(job *plan.Job, files *ship.Bundle) error {
	if job.Unobserved {
		return nil
	}
	job.Unshipped = ship.Unshipped(ship.Spec{Folder: c.folder, Data: data(job), SecretFiles: c.overrides.SecretFiles}, files)
	for _, command := range stageCommands(job) {
		for _, process := range processes(command) {
			var err error
			if command.ScriptHashes, err = files.Hashes(process.Words()); err != nil {
				return err
			}
		}
	}
	return nil
}
