package splitter

import (
	"cmp"

	"sluice/internal/plan"
)

// A splitRule says where to cut files. A cut is a target offset, which input.Inspector then moves to a record boundary.
type splitRule struct {
	plan.Splitting
	// size is the target size of a split. It is in stored bytes if Splitting sets Size, and otherwise in weight
	// (estimated bytes of text). The method forFile converts it to stored bytes, and sets ratio to the weight of one
	// stored byte.
	size, ratio int64
	// goalSize is the split size that would give Splitting.TargetTasks tasks.
	goalSize int64
	// block is the HDFS block size, if no piece may cross a block boundary.
	block  int64
	spread spread
	// slotShare is the weight that each slot has if the workload is divided evenly.
	slotShare int64
}

func (d fileSet) rule(l workload) splitRule {
	rule := splitRule{Splitting: d.Splitting, size: cmp.Or(d.Splitting.Size, l.splitWeight()), ratio: 1, spread: d.spread(l)}
	rule.slotShare = ceilDiv(l.weight, l.mapSlots)
	if rule.TargetTasks > 0 {
		rule.goalSize = d.bytes / int64(rule.TargetTasks)
		rule.size = min(rule.size, rule.goalSize)
	}
	rule.size = max(rule.size, rule.MinSize, 1)
	return rule
}

func (r splitRule) forFile(blockSize int64, compressed bool) splitRule {
	if compressed && r.Size == 0 {
		r.size, r.ratio = ceilDiv(r.size, compressionRatio), compressionRatio
	}
	switch {
	case blockSize == 0:
	case r.TargetTasks > 0: // As in Hadoop, the block size replaces Size if the file has blocks.
		r.size = max(min(blockSize, r.goalSize), r.MinSize, 1)
	case r.Size == 0:
		r.block, r.size = blockSize, min(r.size, blockSize)
	case r.Size <= blockSize && !r.InclusiveEnd:
		r.block = blockSize
	}
	return r
}

// forRestarts adapts the rule to a gzip or zstd file of some weight. Splitting one is extra work, so it is done only if the
// file is clearly more than one slot's share, and into no more pieces than fill the slots.
func (r splitRule) forRestarts(weight int64) (_ splitRule, isWorthIt bool) {
	if r.Size == 0 {
		r.size = max(r.size, ceilDiv(weight, max(1, (weight+r.slotShare*3/4)/r.slotShare)))
	}
	r.Pack = false
	return r, weight > r.slotShare*5/4
}

// cuts returns the offsets at which to cut a file, given the total weight of the files that precede it.
func (r splitRule) cuts(fileSize, before int64) []int64 {
	var cuts []int64
	sliver := min(r.size/16, minSplitWeight/4)
	switch {
	case r.block > 0 && (fileSize > r.block || r.Size == 0):
		inner := splitRule{Splitting: plan.Splitting{Size: r.Size}, size: r.size}
		for start := int64(0); start == 0 || start < fileSize-sliver; start += r.block {
			if start > 0 {
				cuts = append(cuts, start)
			}
			for _, cut := range inner.cuts(min(r.block, fileSize-start), 0) {
				cuts = append(cuts, start+cut)
			}
		}
	case r.Size > 0:
		for at := int64(0); float64(fileSize-at)/float64(r.size) > 1+r.Slop; {
			at += r.size
			cuts = append(cuts, at)
		}
	case r.Pack: // Cut the files evenly as if they were concatenated, but never close to a file's start or end.
		for at := r.size - (before+fileWeight)/r.ratio%r.size; at < fileSize-sliver; at += r.size {
			if at > sliver {
				cuts = append(cuts, at)
			}
		}
	default:
		for i, n := int64(1), ceilDiv(fileSize, r.size); i < n; i++ {
			cuts = append(cuts, i*ceilDiv(fileSize, n))
		}
	}
	return cuts
}
