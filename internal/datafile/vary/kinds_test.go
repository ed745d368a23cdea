package vary

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestASequenceKeepsItsLengthItsLettersAndItsGaps(t *testing.T) {
	const text = ">a gene\nACGTTGCAAGCTAGCCGAT--ACGGTCAGT\n>another\nTTGACCGATAGCAAGGCTCTAACGGATCCA\n"
	shape := regexp.MustCompile(`^>a gene\n[ACGT]{19}--[ACGT]{9}\n>another\n[ACGT]{30}\n$`)
	eachChange(t, "genes.fasta", text, func(changed string) {
		if !shape.MatchString(changed) {
			t.Error("it is no alignment of the same shape")
		}
	})
}

func TestAWalkStaysAWalk(t *testing.T) {
	text := strings.Repeat("DCDCDEDCDEDEFEDEDCBCDEFG\n", 8)
	eachChange(t, "walks.txt", text, func(changed string) {
		for _, walk := range strings.Fields(changed) {
			for i := 1; i < len(walk); i++ {
				if math.Abs(float64(walk[i])-float64(walk[i-1])) != 1 || walk[0] != 'D' {
					t.Errorf("%s jumps at step %d", walk, i)
				}
			}
		}
	})
}

func TestProseGetsOtherWordsOfItsOwn(t *testing.T) {
	text := strings.Repeat("The tide rose, slowly.\nNobody on the quay noticed anything unusual!\nThen a gull cried twice.\n", 10)
	eachChange(t, "story.txt", text, func(changed string) {
		isNew := func(w string) bool { return !strings.Contains(text, w) }
		keepsLayout := word().ReplaceAllString(changed, "w") == word().ReplaceAllString(text, "w")
		if !keepsLayout || slices.ContainsFunc(word().FindAllString(changed, -1), isNew) {
			t.Error("its punctuation or its vocabulary changed")
		}
	})
}

func TestRatingsStayOnTheirScale(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := "who,a,b,c,d,e,f\n"
	for i := range 30 {
		text += fmt.Sprintf("p%02d", i)
		for range 6 {
			text += fmt.Sprint(",", 1+random.IntN(5))
		}
		text += "\n"
	}
	eachChange(t, "answers.csv", text, func(changed string) {
		if !regexp.MustCompile(`^who,a,b,c,d,e,f\n(p\d\d(,[1-5]){6}\n){30}$`).MatchString(changed) {
			t.Error("an answer is off the scale")
		}
	})
}

func TestRanksAreNoRatings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := ""
	for range 31 {
		text += strings.Trim(fmt.Sprint(random.Perm(4)), "[]") + "\n"
	}
	for _, row := range rowsOf(string(File("ballots.txt", []byte(text), recipes[1], "")), " ") {
		slices.Sort(row)
		if fmt.Sprint(row) != "[0 1 2 3]" {
			t.Errorf("the ballot %v is spoilt", row)
		}
	}
}

func TestDerivedColumnsStillFollow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := "total,yes,no,blank,percent\n"
	for range 20 {
		yes, no, blank := 100+random.IntN(400), 100+random.IntN(400), 10+random.IntN(90)
		text += fmt.Sprintf("%d,%d,%d,%d,%.1f\n", yes+no+blank, yes, no, blank, 100*float64(yes)/float64(yes+no+blank))
	}
	eachChange(t, "votes.csv", text, func(changed string) {
		for _, row := range rowsOf(changed, ",")[1:] {
			total, yes := number(row[0]), number(row[1])
			if total != yes+number(row[2])+number(row[3]) || math.Abs(number(row[4])-100*yes/total) > 0.05 {
				t.Errorf("the row %v does not add up", row)
			}
		}
	})
}

func TestKeysKeepTheirRelations(t *testing.T) {
	const text = `{"n": 4, "cured": [9, 18, 30, 11], "treated": [10, 20, 31, 12],
		"x_min": 1.5, "x_max": 1.6, "ill": 48, "people": 50, "rate": 2.5}`
	eachChange(t, "trial.json", text, func(changed string) {
		var got struct {
			N, Ill, People int
			Cured, Treated []int
			Min            float64 `json:"x_min"`
			Max            float64 `json:"x_max"`
		}
		if err := json.Unmarshal([]byte(changed), &got); err != nil || got.N != 4 || got.Min > got.Max || got.Ill > got.People {
			t.Errorf("got %+v, %v", got, err)
		}
		for i := range got.Cured {
			if got.Cured[i] > got.Treated[i] {
				t.Errorf("%d of %d are cured", got.Cured[i], got.Treated[i])
			}
		}
	})
}

func TestResamplingMovesAnAccuracyInEveryFormOfRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records, rows []string
	for i := range 2000 {
		truth, guess := []string{"cat", "dog"}[random.IntN(2)], []string{"cat", "dog"}[random.IntN(2)]
		records = append(records, fmt.Sprintf(`{"id": "q%d", "truth": %q, "guess": %q}`, i, truth, guess))
		rows = append(rows, fmt.Sprintf("q%d,%s,%s", i, truth, guess))
	}
	right := regexp.MustCompile(`cat\W+(guess\W+)?cat|dog\W+(guess\W+)?dog`)
	for name, text := range map[string]string{
		"a.csv":   "id,truth,guess\n" + strings.Join(rows, "\n"),
		"a.jsonl": strings.Join(records, "\n"),
		"a.json":  "[" + strings.Join(records, ",\n") + "]",
		"b.json":  `{"name": "pets", "items": [` + strings.Join(records, ", ") + `], "tags": [1]}`,
	} {
		farthest := 0.0
		for seed := range 8 {
			changed := string(File(name, []byte(text), Recipe{Size: 0.25, Resample: true}, fmt.Sprint(seed)))
			if strings.Count(changed, "q") != 2000 || strings.HasSuffix(name, ".json") && !json.Valid([]byte(changed)) {
				t.Fatalf("%s became %.300s", name, changed)
			}
			farthest = max(farthest, math.Abs(float64(len(right.FindAllString(changed, -1)))/2000-0.5))
		}
		if farthest < 0.1 {
			t.Errorf("the accuracy in %s moved by at most %v", name, farthest)
		}
	}
}

func TestFixedColumnsStayInPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := ""
	for i := range 20 {
		text += fmt.Sprintf("ATOM%5d%10.2f%10.2f\n", i, 20*random.Float64(), 200*random.Float64()-100)
	}
	eachChange(t, "atoms.dat", text, func(changed string) {
		for l := range strings.Lines(changed) {
			// A jittered value has more digits than any column holds.
			if fields := strings.Fields(l); len(fields[2]) < 9 && len(fields[3]) < 9 && len(l) != 30 {
				t.Errorf("%q has moved", l)
			}
		}
	})
}

func TestFortransExponentsFitTheirColumns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := ""
	for range 20 {
		text += fmt.Sprintf("  0.%dE-02  0.%dE+05\n", 1e5+random.IntN(9e5), 1e5+random.IntN(9e5))
	}
	row := regexp.MustCompile(`^( +\d\.\d{5,6}E[+-]\d\d){2}\n$`)
	changed := File("flow.dat", []byte(text), Recipe{Size: 0.25}, "")
	if changed == nil {
		t.Fatal("nothing was changed")
	}
	for l := range strings.Lines(string(changed)) {
		if !row.MatchString(l) || len(l) != 29 {
			t.Errorf("%q is in another format", l)
		}
	}
}

func TestAByteOrderMarkMakesNoDifference(t *testing.T) {
	for name, text := range map[string]string{
		"model.xml":  "<model>\n<rate>2.5</rate>\n</model>\n",
		"model.toml": "rate = 2.5\n",
		"rates.csv":  "2.5,1.5\n",
	} {
		plain := File(name, []byte(text), Recipe{Size: 0.25}, "")
		if marked := File(name, []byte("\uFEFF"+text), Recipe{Size: 0.25}, ""); plain == nil || string(marked) != "\uFEFF"+string(plain) {
			t.Errorf("%s became %q, and with a mark %q", name, plain, marked)
		}
	}
}

func TestKeptKeysAndColumnsStay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := "leak,rate,load\n"
	for range 30 {
		rows += fmt.Sprintf("%.3f,%.3f,%.3f\n", 1+random.Float64(), 3*random.Float64(), 2*random.Float64())
	}
	for name, text := range map[string]string{"a.csv": rows, "a.json": "{\"leak\": 10.6, \"rate\": 2.5}\n"} {
		firstFields := func(text string) (fields []string) {
			for _, row := range rowsOf(text, ",") {
				fields = append(fields, row[0])
			}
			return fields
		}
		for _, everything := range []bool{false, true} {
			r := Recipe{Size: 0.5, Resample: true, Mirror: true, Keep: []string{"leak"}, Everything: everything}
			changed := File(name, []byte(text), r, "")
			if changed == nil || slices.Equal(firstFields(string(changed)), firstFields(text)) == everything {
				t.Errorf("%+v gave\n%s", r, changed)
			}
		}
	}
}

func TestTreesAndXMLKeepTheirMarkup(t *testing.T) {
	eachChange(t, "apes.nwk", "((A1:0.25,B2:1.5e-2)90:0.75,C3:2.5);\n", func(changed string) {
		if !regexp.MustCompile(`^\(\(A1:[\d.]+,B2:[\d.]+e-0\d\)90:[\d.]+,C3:[\d.]+\);\n$`).MatchString(changed) {
			t.Error("it is another tree")
		}
	})
	eachChange(t, "model.xml", `<?xml version="1.0"?><rate id="7" value="2.5"/>`, func(changed string) {
		var got struct {
			ID    int     `xml:"id,attr"`
			Value float64 `xml:"value,attr"`
		}
		if err := xml.Unmarshal([]byte(changed), &got); err != nil || got.ID != 7 || got.Value == 2.5 {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

// BenchmarkFile changes a megabyte of each kind.
func BenchmarkFile(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, row := range map[string]func() string{
		"a.csv": func() string {
			return fmt.Sprintf("site,%d,0,0,%.3f,%.2f\n", random.IntN(5), random.Float64(), 50*random.Float64())
		},
		"a.jsonl": func() string {
			return fmt.Sprintf(`{"right": %t, "p": %.3f}`+"\n", random.IntN(2) == 0, random.Float64())
		},
		"a.fasta": func() string { return "ACGTTGCAAGCTAGCCGATACGGTCAGT\n" },
		"a.txt":   func() string { return "The tide rose" + strings.Repeat(" and fell", random.IntN(5)) + ".\n" },
	} {
		var text []byte
		for len(text) < 1<<20 {
			text = append(text, row()...)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				File(name, text, recipes[1], "")
			}
		})
	}
}
