package spill

// minDensified is the number of keys from which densify repays building its tables.
const minDensified = 1 << 10

// densify renumbers prefixes without gaps, keeping their order and their low byte. Text uses few of a byte's values, so a
// radix pass over the plain bytes leaves most of its buckets empty. Each byte becomes its rank among the bytes that
// occur in its position, and those ranks become the digits of one number:
//
//	"a5" "a7" "z5" "z9"    have the alphabets {a, z} and {5, 7, 9}, and become    0 1 3 5
func densify(pointers []keyPointer) {
	if len(pointers) < minDensified {
		return
	}
	var occurs [prefixBytes][256]bool
	for i := range pointers {
		p := pointers[i].prefix
		occurs[0][byte(p>>8)], occurs[1][byte(p>>16)], occurs[2][byte(p>>24)], occurs[3][byte(p>>32)] = true, true, true, true
		occurs[4][byte(p>>40)], occurs[5][byte(p>>48)], occurs[6][byte(p>>56)] = true, true, true
	}
	var worth [prefixBytes][256]uint64
	unit := uint64(1 << 8)
	for position := range occurs {
		var next uint64
		for b, found := range &occurs[position] {
			worth[position][b] = next
			if found {
				next += unit
			}
		}
		unit = next
	}
	for i := range pointers {
		p := pointers[i].prefix
		pointers[i].prefix = p&0xff + worth[0][byte(p>>8)] + worth[1][byte(p>>16)] + worth[2][byte(p>>24)] + worth[3][byte(p>>32)] +
			worth[4][byte(p>>40)] + worth[5][byte(p>>48)] + worth[6][byte(p>>56)]
	}
}
