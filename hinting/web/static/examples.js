// Example questions. A model is offered those whose relation it has.

const MIN_EXAMPLE_F1 = 0.6;

const BUS_STORY =
  "Ana woke up late. She ran to the bus stop. She missed the bus. " +
  "Her neighbour gave her a ride. Ana got to work on time.";
const CAKE_STORY =
  "Tom baked a cake for his sister. He left it on the table. " +
  "The dog ate the whole cake. Tom bought a new one.";

const EXAMPLES = [
  { title: "Missed bus", story: BUS_STORY, sentence: 3, relation: "event_after", hint: "Ana calls her neighbour" },
  { title: "Eaten cake", story: CAKE_STORY, sentence: 3, relation: "emotion_after", hint: "Tom feels angry" },
  { title: "First words", story: CAKE_STORY, sentence: 1, relation: "event_after", prefix: "His sister" },
  { title: "Missed bus", story: BUS_STORY, sentence: 3, relation: "xWant", prefix: "to call" },
  { title: "Eaten cake", story: CAKE_STORY, sentence: 1, relation: "xNeed", prefix: "to buy" },
];

export const isExampleStory = (story) => EXAMPLES.some((example) => example.story === story);

const getWordSet = (text) => new Set(text.toLowerCase().match(/\p{L}+/gu));

/** Return whether `story` is an example or an edit of one, by the F1 of their word sets. */
export function isBasedOnExample(story) {
  const words = getWordSet(story);
  return EXAMPLES.some((example) => {
    const exampleWords = getWordSet(example.story);
    const sharedCount = [...exampleWords].filter((word) => words.has(word)).length;
    return (2 * sharedCount) / (words.size + exampleWords.size) >= MIN_EXAMPLE_F1;
  });
}

export function listExamples(model) {
  const names = model.relations.map((relation) => relation.name);
  const examples = EXAMPLES.filter((example) => names.includes(example.relation));
  return examples.length ? examples : [{ title: "Missed bus", story: BUS_STORY, sentence: 3, relation: names[0] }];
}
