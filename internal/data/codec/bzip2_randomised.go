package codec

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math/bits"
)

// Early bzip2 made repetitive data easier to sort by flipping a bit every few hundred bytes, and Hadoop's codec still does.
// No Go library reads such "randomised" blocks, and the flips must be undone between two stages of decoding, so this file is
// a complete block decoder.

const maxBlockSymbols = 900_000

var errBadBlock = errors.New("a randomised block is malformed")

// A bitReader reads one block's bits. It does not stop at the block's end: callers check overrun.
type bitReader struct {
	source        *bzip2Reader
	position, end int
}

func (r *bitReader) take(count int) int {
	r.position += count
	return int(r.source.bits(r.position-count, count))
}

func (r *bitReader) overrun() bool { return r.position > r.end }

// decodeRandomised decodes a block, with r positioned at the block's checksum.
func decodeRandomised(text *bytes.Buffer, r *bitReader) error {
	sum := uint32(r.take(sumBits))
	r.take(1)
	origin := r.take(24)
	sorted, err := readSymbols(r)
	if err != nil || origin >= len(sorted) || r.position != r.end {
		return errBadBlock
	}
	block := undoBurrowsWheeler(sorted, origin)
	for i, at := 0, int(flipDistances[0])-2; at < len(block); at += int(flipDistances[i%len(flipDistances)]) {
		block[at] ^= 1
		i++
	}
	expandRuns(text, block)
	if bzip2Checksum(text.Bytes()) != sum {
		return errors.New("a block's checksum is wrong")
	}
	return nil
}

// readSymbols undoes the Huffman, run-length and move-to-front codings.
func readSymbols(r *bitReader) ([]byte, error) {
	const symbolsPerSelector = 50
	alphabet := readAlphabet(r)
	codes, err := readCodes(r, len(alphabet)+2)
	if err != nil || len(alphabet) == 0 {
		return nil, errBadBlock
	}
	var block []byte
	run, digit := 0, 1
	for n := 0; n/symbolsPerSelector < len(codes) && len(block)+run <= maxBlockSymbols; n++ {
		symbol := codes[n/symbolsPerSelector].read(r)
		if symbol < 0 {
			break
		}
		if symbol < 2 { // Symbols 0 and 1 (RUNA and RUNB) encode a run length in base 2.
			run, digit = run+digit<<symbol, 2*digit
			continue
		}
		for ; run > 0; run-- {
			block = append(block, alphabet[0])
		}
		if symbol == len(alphabet)+1 {
			return block, nil
		}
		block, digit = append(block, moveToFront(alphabet, symbol-1)), 1
	}
	return nil, errBadBlock
}

func readAlphabet(r *bitReader) (alphabet []byte) {
	groups := r.take(16)
	for group := range 16 {
		if groups>>(15-group)&1 == 0 {
			continue
		}
		for member := range 16 {
			if r.take(1) == 1 {
				alphabet = append(alphabet, byte(16*group+member))
			}
		}
	}
	return alphabet
}

func moveToFront(list []byte, at int) byte {
	moved := list[at]
	copy(list[1:], list[:at])
	list[0] = moved
	return moved
}

// A huffmanCode is a canonical Huffman code: for each code length, the symbols of that length in order.
type huffmanCode [21][]int

// readCodes returns the Huffman code for each group of 50 symbols.
func readCodes(r *bitReader, symbols int) ([]*huffmanCode, error) {
	tables := make([]huffmanCode, r.take(3))
	selected, order := make([]*huffmanCode, r.take(15)), []byte{0, 1, 2, 3, 4, 5, 6}
	for i := range selected {
		at := 0
		for at < len(tables) && r.take(1) == 1 {
			at++
		}
		if at == len(tables) {
			return nil, errBadBlock
		}
		selected[i] = &tables[moveToFront(order, at)]
	}
	for i := range tables {
		length := r.take(5)
		for symbol := range symbols {
			for !r.overrun() && r.take(1) == 1 {
				length += 1 - 2*r.take(1)
			}
			if length < 1 || length >= len(tables[i]) {
				return nil, errBadBlock
			}
			tables[i][length] = append(tables[i][length], symbol)
		}
	}
	return selected, nil
}

// read returns the next symbol, or -1 for an invalid code.
func (c *huffmanCode) read(r *bitReader) int {
	rank := 0
	for _, symbols := range c[1:] {
		rank = 2*rank + r.take(1)
		if rank < len(symbols) {
			return symbols[rank]
		}
		rank -= len(symbols)
	}
	return -1
}

func undoBurrowsWheeler(last []byte, origin int) []byte {
	var starts [257]int32
	for _, b := range last {
		starts[int(b)+1]++
	}
	for b := range 256 {
		starts[b+1] += starts[b]
	}
	next := make([]int32, len(last))
	for i, b := range last {
		next[starts[b]] = int32(i)
		starts[b]++
	}
	block, at := make([]byte, len(last)), next[origin]
	for i := range block {
		block[i], at = last[at], next[at]
	}
	return block
}

// expandRuns undoes the first run-length coding, in which four equal bytes are followed by a count of further copies.
func expandRuns(text *bytes.Buffer, block []byte) {
	var previous byte
	equal := 0
	for _, b := range block {
		if equal == 4 {
			text.Write(bytes.Repeat([]byte{previous}, int(b)))
			equal = 0
			continue
		}
		if b != previous {
			previous, equal = b, 0
		}
		text.WriteByte(b)
		equal++
	}
}

// bzip2Checksum is CRC-32 with the bits of each input byte, and of the result, reversed.
func bzip2Checksum(text []byte) uint32 {
	var sum uint32
	var mirrored [4 << 10]byte
	for len(text) > 0 {
		n := min(len(text), len(mirrored))
		for i, b := range text[:n] {
			mirrored[i] = bits.Reverse8(b)
		}
		sum, text = crc32.Update(sum, crc32.IEEETable, mirrored[:n]), text[n:]
	}
	return bits.Reverse32(sum)
}

// flipDistances are the format's fixed distances from one flipped byte to the next.
var flipDistances = [512]uint16{
	619, 720, 127, 481, 931, 816, 813, 233, 566, 247, 985, 724, 205, 454, 863, 491, 741, 242, 949, 214, 733, 859, 335, 708,
	621, 574, 73, 654, 730, 472, 419, 436, 278, 496, 867, 210, 399, 680, 480, 51, 878, 465, 811, 169, 869, 675, 611, 697,
	867, 561, 862, 687, 507, 283, 482, 129, 807, 591, 733, 623, 150, 238, 59, 379, 684, 877, 625, 169, 643, 105, 170, 607,
	520, 932, 727, 476, 693, 425, 174, 647, 73, 122, 335, 530, 442, 853, 695, 249, 445, 515, 909, 545, 703, 919, 874, 474,
	882, 500, 594, 612, 641, 801, 220, 162, 819, 984, 589, 513, 495, 799, 161, 604, 958, 533, 221, 400, 386, 867, 600, 782,
	382, 596, 414, 171, 516, 375, 682, 485, 911, 276, 98, 553, 163, 354, 666, 933, 424, 341, 533, 870, 227, 730, 475, 186,
	263, 647, 537, 686, 600, 224, 469, 68, 770, 919, 190, 373, 294, 822, 808, 206, 184, 943, 795, 384, 383, 461, 404, 758,
	839, 887, 715, 67, 618, 276, 204, 918, 873, 777, 604, 560, 951, 160, 578, 722, 79, 804, 96, 409, 713, 940, 652, 934,
	970, 447, 318, 353, 859, 672, 112, 785, 645, 863, 803, 350, 139, 93, 354, 99, 820, 908, 609, 772, 154, 274, 580, 184,
	79, 626, 630, 742, 653, 282, 762, 623, 680, 81, 927, 626, 789, 125, 411, 521, 938, 300, 821, 78, 343, 175, 128, 250,
	170, 774, 972, 275, 999, 639, 495, 78, 352, 126, 857, 956, 358, 619, 580, 124, 737, 594, 701, 612, 669, 112, 134, 694,
	363, 992, 809, 743, 168, 974, 944, 375, 748, 52, 600, 747, 642, 182, 862, 81, 344, 805, 988, 739, 511, 655, 814, 334,
	249, 515, 897, 955, 664, 981, 649, 113, 974, 459, 893, 228, 433, 837, 553, 268, 926, 240, 102, 654, 459, 51, 686, 754,
	806, 760, 493, 403, 415, 394, 687, 700, 946, 670, 656, 610, 738, 392, 760, 799, 887, 653, 978, 321, 576, 617, 626, 502,
	894, 679, 243, 440, 680, 879, 194, 572, 640, 724, 926, 56, 204, 700, 707, 151, 457, 449, 797, 195, 791, 558, 945, 679,
	297, 59, 87, 824, 713, 663, 412, 693, 342, 606, 134, 108, 571, 364, 631, 212, 174, 643, 304, 329, 343, 97, 430, 751,
	497, 314, 983, 374, 822, 928, 140, 206, 73, 263, 980, 736, 876, 478, 430, 305, 170, 514, 364, 692, 829, 82, 855, 953,
	676, 246, 369, 970, 294, 750, 807, 827, 150, 790, 288, 923, 804, 378, 215, 828, 592, 281, 565, 555, 710, 82, 896, 831,
	547, 261, 524, 462, 293, 465, 502, 56, 661, 821, 976, 991, 658, 869, 905, 758, 745, 193, 768, 550, 608, 933, 378, 286,
	215, 979, 792, 961, 61, 688, 793, 644, 986, 403, 106, 366, 905, 644, 372, 567, 466, 434, 645, 210, 389, 550, 919, 135,
	780, 773, 635, 389, 707, 100, 626, 958, 165, 504, 920, 176, 193, 713, 857, 265, 203, 50, 668, 108, 645, 990, 626, 197,
	510, 357, 358, 850, 858, 364, 936, 638,
}
