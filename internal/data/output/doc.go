// Package output publishes a job's result completely or not at all. It plays the part of Hadoop's
// OutputCommitter. Which attempt wins each task is the scheduler's decision, not this package's.
//
//	staging, err := output.Claim{...}.Begin(ctx)     // The coordinator locks the output.
//	attempt, err := output.NewStageAttempt(ctx, ...) // Each attempt, on any machine,
//	w, err := attempt.CreatePart(0)                  // writes private files
//	parts, err := attempt.Finish()                   // and reports them.
//	err = staging.Commit(ctx, winnersParts, counters)
//
// After a crash, the next coordinator calls Resume instead of Begin. OpenPublished reads a finished
// output's manifest, so that a later job can verify its input.
//
// # Files
//
// Work in progress lives in a hidden work folder beside the output NAME. A clean run removes it.
//
//	.NAME.sluice/
//	    job-ID/             the staging folder
//	        ATTEMPT/        one attempt's files
//	    run1,.../           the lock holder's folder; the name has the format version, epoch, PID and host
//	        lock
//	        result-ID/      the winners' files and the manifest, _SUCCESS
//	        old/            the previous output, briefly, where folders cannot be exchanged
//	    publishing-*        on an object store, the names that a commit may leave in NAME
//
// # Commit
//
// Commit renames the winners' files into result-ID, adds the manifest, syncs, and renames result-ID to
// NAME. That last rename is the commit point. Every earlier step can be repeated, so a coordinator that
// resumes simply calls Commit again. If NAME's manifest already has this job's ID, the commit is done.
//
// # Fencing
//
// A process can lose its lock without knowing, for example by being paused past its lease. Checking the
// lock before the rename would not help, because the pause could fall between the two. Instead, a process
// changes the output and the staging folder only by renames into or out of its own run1 folder, and
// whoever takes over first moves that folder away. For example:
//
//  1. Coordinator A, with epoch 1, assembles A/result-J and is paused.
//  2. Coordinator B resumes job J with epoch 2. It renames A to B/taken-1, moves B/taken-1/result-J to
//     B/result-J, and commits.
//  3. A wakes and renames A/result-J to NAME. The source no longer exists, so the rename fails.
//
// An object store has no atomic rename. commit_upload.go explains how it commits and fences, and
// singlefile.go how an output that is one file does.
package output
