"""Short, model-written stories on unrelated themes. A moral's mean score on them is its standing advantage."""

ENGLISH = (
    "A miller kept back some flour from every sack. One day a widow weighed hers, and soon nobody came to his mill.",
    "Two sisters quarrelled over a garden all spring. When they at last dug it together, it fed them both.",
    "A young heron laughed at the old one's slow fishing. By evening he had splashed every fish away and went hungry.",
    "Nadia failed her driving test three times. She practised every morning before work, and passed on the fourth.",
    "A goat saw greener grass across the river and swam over. From there, the bank that he had left looked greener.",
    "Leo gave his umbrella to a stranger in the rain. Years later the same man stopped to mend his broken car.",
    "The captain ignored a small leak, since the sky was clear. In the night a storm came, and the boat went down.",
    "A king asked everyone for praise, and got it. Only his cook told him that the city's wells were dry.",
)
CHINESE = (
    "磨坊主每袋面粉都偷偷扣下一点。有一天，一位寡妇称了称自己的面粉，从此再没有人来他的磨坊。",
    "两姐妹为一块菜园吵了一个春天。后来她们一起耕种，收成足够两个人吃。",
    "小鹭鸶嘲笑老鹭鸶捕鱼太慢。到了傍晚，它把鱼全吓跑了，只好饿着肚子。",
    "小林考了三次驾照都没有通过。她每天上班前都去练车，第四次终于考上了。",
    "山羊看见对岸的草更绿，便游了过去。回头一看，原来那边的草反而更绿。",
    "书生在雨中把伞送给了一个陌生人。多年以后他落了难，正是那个人救了他。",
    "船长见天气晴朗，没有理会船底的小洞。夜里起了风暴，船沉了。",
    "国王喜欢听好话，大臣们便只说好话。只有厨子告诉他，城里的井都干了。",
)
