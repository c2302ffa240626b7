// Example questions. A model is offered those whose relation it has.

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

/** Return whether `story` contains a sentence of an example. */
export const isBasedOnExample = (story) =>
  EXAMPLES.some((example) => example.story.split(". ").some((sentence) => story.includes(sentence)));

export function listExamples(model) {
  const names = model.relations.map((relation) => relation.name);
  const examples = EXAMPLES.filter((example) => names.includes(example.relation));
  return examples.length ? examples : [{ title: "Missed bus", story: BUS_STORY, sentence: 3, relation: names[0] }];
}
