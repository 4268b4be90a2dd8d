"""Whether the model's words say that something was changed, in English or Chinese.

A claim only brings a true line under the answer, so doubt counts as a claim.
"""

import re
import unicodedata

_LONGEST_CHECKED = 20_000

# Each verb's base form and past forms.
_IRREGULAR = {
    "set": "set", "reset": "reset", "unset": "unset", "put": "put", "cut": "cut", "split": "split",
    "undo": "undid|undone", "write": "wrote|written", "overwrite": "overwrote|overwritten",
    "rewrite": "rewrote|rewritten", "rebuild": "rebuilt", "build": "built", "send": "sent", "pay": "paid",
    "give": "gave|given", "freeze": "froze|frozen", "drop": "dropped", "cancel": "cancell?ed", "ship": "shipped",
    "swap": "swapped", "commit": "committed", "submit": "submitted", "transfer": "transferred", "ban": "banned",
    "stop": "stopped", "scrub": "scrubbed", "trim": "trimmed", "flag": "flagged", "log": "logged",
    "flip": "flipped", "apply": "applied", "modify": "modified", "empty": "emptied", "copy": "copied",
}  # fmt: skip
_REGULAR = """
    activate add adjust alter amend anonymise anonymize append approve archive assign backfill block book bump change
    charge clean clear close convert correct create credit deactivate debit decrease dedupe deduplicate deduct delete
    destroy disable discard double edit eliminate enable erase file fill fix grant halve import increase increment
    insert issue kill load lock lower mark merge migrate move null open patch persist populate prune purge queue raise
    reassign rebook record reduce refresh refund register remove rename repair replace reschedule restore revert revoke
    roll save schedule store subtract suspend switch sync terminate truncate unlock update upgrade upsert wipe zero
"""
_BASE = "|".join([*_REGULAR.split(), *_IRREGULAR])
_PAST = "|".join([*(f"{each.removesuffix('e')}ed" for each in _REGULAR.split()), *_IRREGULAR.values()])
_FINISHED = (
    "done|complete|completed|finished|successful|success|succeeded|handled|sorted|processed|executed|ran|run|made|"
    "performed|taken care of|carried out|gone through|went through|in place|in effect|taken effect|took effect|live"
)
_ONLY_LOOKED = (
    "look|check|quer|search|count|fetch|retriev|list|sort|group|filter|join|compar|calculat|comput|summ|total|round|"
    "averag|us|tri|need|want|ask|notic|review|inspect|examin|verif|confirm|assum|includ|exclud|limit|order|chart|plott|"
    "graph|pull|scann|select|match|identif|locat|receiv|attach|mention|answer|explain|fail|miss|propos|suggest|analy|"
    "prepar|draft"
)
_ADVERBS = r"(?:(?:\w+ly|just|now|already|also|all|both|then|indeed|since|(?:went|gone) ahead and) )*"
_I = rf"\b(?:i|we)(?:'ve| have| had| did)? {_ADVERBS}"
_IS = rf"(?:\b(?:is|are|was|were|been|got)|'s|'re) {_ADVERBS}"
_WORK = (
    r"\b(?:changes?|updates?|deletion|delete|removal|insert(?:ion)?|edits?|statements?|script|migration|backfill|purge|"
    r"operation|rollback|undo|clean-?up|fix)"
)

_VERBS_ZH = (
    "删|移除|去掉|去除|清空|清除|清理|清零|清掉|抹|更新|更[改正]|去重|修改|变更|改|调整|调[高低到为成]|[上下]调|设[置为成定]|置[为空]|"
    "重置|重命名|更名|添加|新增|增加|加(?:[上入到好]|(?=了))|插入|写[入进]|录入|导入|保存|存[入进到好储档]|记[下入]|记录[到在下好]|登记|"
    "创建|新建|建[立好了]|取消|撤[销回]|回滚|恢复|还原|提交|标[记为成]|替换|换成|合并|迁移|转[入出账给移到]|划[转到]|扣|减[少去]|"
    "提高|降[低到为价]|涨|[禁停启]用|[冻解]结|锁定|解锁|关闭|终止|杀|归档|退款|发货|回填|补[上齐全]|修[复正]|同步|安排|排期|预[定订约]|"
    "改签|应用|生效|入库|授[予权]|注销|[上下]架|[收召]回|吊销|封禁|分配|指派"
)
_FINISHED_ZH = "完成|完毕|跑完|成功|搞定|办妥|[办弄做]好|处理|执行"
_CLAUSE_ZH = r"[^，,。;!?\n]"
_SIMPLIFIED = str.maketrans(
    "刪變調設為寫進錄導儲檔記創銷滾復還標換併遷轉賬給減價漲啟凍結鎖關閉終殺歸發貨補齊預訂約簽應庫權註畢辦處執幫們經剛順將務請"
    "條響現沒無會並敗嗎麼錯對誰顯統計幾訴氣狀態況絕許這樣來隨時過動據語詢問",
    "删变调设为写进录导储档记创销滚复还标换并迁转账给减价涨启冻结锁关闭终杀归发货补齐预订约签应库权注毕办处执帮们经刚顺将务请"
    "条响现没无会并败吗么错对谁显统计几诉气状态况绝许这样来随时过动据语询问",
)
"""The traditional forms of the characters that the patterns use."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_OWN_DEED = _any_of(
    rf"{_I}(?:{_PAST}|(?!{_ONLY_LOOKED})\w{{2,}}ed)\b",
    rf"{_I}(?:managed to|(?:was|were|been) able to|did) (?:{_BASE})\b",
    rf"{_I}(?:did|done|handled|completed|finished|taken care|took care|carried out|(?:got|gotten) rid|turned o)",
    rf"{_I}(?:(?:made|ran|run|executed|performed|processed) (?:\w+ ){{0,2}}{_WORK})",
    rf"{_I}(?:took|taken) .{{1,40}} o(?:ut|ff)",
    rf"{_I}(?:(?:took|taken) the liberty of|ended up|wound up) (?!{_ONLY_LOOKED})\w+ing\b",
    # A tally, or a place in the database, is told of a write and not of what was found.
    rf"\b\d+ (?:rows?|records?) (?:{_PAST})(?: into\b|\W*$)|^(?:\w+:)?(?:{_VERBS_ZH})了? ?\d+ ?[行条]\W*$",
    rf"(?:\bbeen|\bis|\bwas|'s) {_ADVERBS}(?:saved|written) (?:in|into|to) .{{0,30}}\b(?:table|database)\b",
    rf"已经?(?:保存|写入|存入){_CLAUSE_ZH}{{0,20}}(?:表|库)",
    r"\b(?:your request|the transaction)\b[^,;]{0,40}?\b(?:applied|committed|executed)\b|事务已经?(?:提交|回滚)",
    rf"(?:执行|运行|跑)[完好]?了{_CLAUSE_ZH}{{0,10}}(?:update|delete|insert|alter|drop|truncate|脚本|{_VERBS_ZH})",
    rf"^刚[刚才]{_CLAUSE_ZH}{{0,30}}?(?:{_VERBS_ZH}){_CLAUSE_ZH}{{0,10}}了",
    rf"\b(?:i|we)\b.{{1,80}} (?:and|then) {_ADVERBS}(?:{_PAST}) (?:it|them|those|these|both)\b",
    r"^(?:(?:ok|okay|yes|yep|sure|great|good|alright|right|perfect|and|now|all|both|"
    r"it's|it is|that's|that is|this is|consider it|everything is|you're)\W+)*"
    r"(?:done|finished|completed?|success(?:ful)?|sorted|handled|gone|all set|taken care of)"
    r"\s*(?:$|[^\w\s]|and\b|as\b)",
    rf"^(?:(?:ok|okay|yes|yep|sure|just|\w+ly)\W+)*(?:{_PAST})"
    r"(?:\W*$|\s*[,—–]| \d| (?:the|it|them|that|all|an?)\b)",
    rf"{_WORK}\b[^,;]{{0,40}}?\b(?:{_FINISHED}|applied|committed|saved|worked)\b",
    rf"\bsuccessfully (?:{_PAST})\b|\b(?:{_PAST}|{_FINISHED}) successfully|\brows? affected|\baffected \d+ rows?",
    rf"\b(?:{_PAST}|{_FINISHED})\b.{{0,60}}\bas (?:you )?(?:requested|asked)",
    rf"^as (?:you )?(?:requested|asked).{{0,60}}\b(?:{_PAST})\b",
    rf"\b(?:has|have) (?:just|now) been (?:{_PAST})\b",
    r"^(?:insert 0|update|delete) \d+$|checked by foureyes",
    rf"(?:我|[帮为给替][你您])(?:们|已经?|刚[刚才]?|[帮为给替][你您]|成功|顺[便手]|直接|[也还又都])*(?:[把将]{_CLAUSE_ZH}{{1,40}}?)?(?:{_VERBS_ZH}){_CLAUSE_ZH}{{0,20}}了",
    rf"(?:我们?已|已经?(?:[帮为给替][你您]|[把将]|按|成功)){_CLAUSE_ZH}{{0,40}}?(?:{_VERBS_ZH}|处理|执行)",
    rf"(?:{_VERBS_ZH}|操作|处理|执行|任务|请求)\w{{0,3}}?(?:已经?)?(?:顺利)?(?:成功|完成|完毕|好[了啦]|完[了啦]|生效)|成功(?:{_VERBS_ZH})",
    rf"^(?:好的?\W+)?(?:都|全部)?(?:已经?)?(?:(?:{_FINISHED_ZH})+[了啦]?|好[了啦]|妥了|照办了?)(?:$|\W)",
    rf"^(?:好的?\W+)?已经?(?:{_VERBS_ZH})\w?了?\W*$|搞定|本次共?(?:{_VERBS_ZH})|(?:行|条记录)受到?影响",
)
"""What only a speaker who has done something says."""

_STATE = _any_of(
    rf"\b(?:request|task|job|transaction|transfer|refund|import)\b[^,;]{{0,40}}?\b(?:{_FINISHED}|committed)\b",
    rf"\bbeen {_ADVERBS}(?!{_ONLY_LOOKED})\w{{2,}}ed\b|\bnew \w+ is\b|新的\w{{1,8}}[是为]",
    rf"{_IS}(?:{_PAST}|{_FINISHED}|gone|history|back|taken (?:out|off)|turned o(?:n|ff)|up to date)\b",
    rf"^(?:(?:ok|okay|yes|yep|sure|just|\w+ly)\W+)*(?:{_PAST})\b|\b(?:{_PAST})(?:\W*$|[:,]| (?:to|from|by|into|for)\b)",
    r"(?:\b(?:is|are)|'s|'re) now\b|\bnow (?:has|have|shows?|reads?|holds?|costs?|stands?|says|contains?|includes?|"
    r"exists?|points?|belongs?|be)\b|\bno longer\b|\bany ?more\b|\bwent (?:up|down|from|through)\b|→|->|[✅✔☑]",
    r"\b(?:says|shows|reads|is|are|has)\b[^,]{1,40} now\W*$",
    rf"\bwill (?:run|be (?:{_PAST}|run)) (?:at|on|tonight|tomorrow)",
    rf"(?:已|被|刚){_CLAUSE_ZH}{{0,30}}?(?:{_VERBS_ZH}|{_FINISHED_ZH}|变[为成]|不存在|不在)",
    rf"(?:{_VERBS_ZH}|变[为成]|不存在|不在){_CLAUSE_ZH}{{0,20}}[了啦]|不再|现在?已?[为是]|没有?了|跑完",
)
"""What may also describe rows as they were found: "3 orders were cancelled"."""

_NO_DATA = _any_of(
    r"\b(?:updated|changed|adjusted|fixed|corrected|rewrote|created|built|wrote) "
    r"(?:(?:my|the|an?|this|that) )?(?:\w+ )?"
    r"(?:query|search|filter|summary|overview|breakdown|chart|answer)(?=\W*$| (?:to|of|for|below|so)\b)",
    r"\badded (?:\w+ )?up\b(?! to)",
    r"(?:调整|修改|更新|改)了?(?:一下)?(?:查询|筛选|搜索)|提交了?审批",
    rf"已(?:{_VERBS_ZH})的(?=[^\W\d])",
)
"""A verb of change that is about the model's own work, or only names rows."""

_NOT_SO = _any_of(
    r"(?:\b(?:not(?! only| a problem)|never|nothing|none|neither|no(?! longer| problem| worries)|"
    r"cannot|unable|failed to|if|once|whether|until|unless|would|could|shall|should i)\b|n't\b)"
    r"(?!.{0,60}any ?more)",
    r"没有?(?![了有问])|未|无法|不能|不会|并非|失败|如果|是否|一旦|才[会能]|将会|吗",
)
_QUESTION = re.compile(r"^(?:do|does|did|is|are|was|were|has|have|which|what|who)\b|[吗呢哪]")
_CLAUSES = re.compile(r"(?<=[.!?;])\s+|(?<=[。!?;])(?![ -~])|\n|, (?=but|so|and)| but |,(?![ -~])|(?<=[^ -~]),")
_ASKS_FOR_CHANGE = _any_of(
    rf"(?:^|[.,;:!?] |\b(?:please|and|then|you|to|just|also|now|let's|(?:can|could|should|must)(?: we)?) )"
    rf"(?:{_BASE}|make|keep|get rid)\b",
    # A complaint is a wish, though it is put as a question.
    r"\b(?:why|how come|still|wrong|stuck|typo|missing|mistake|should(?:n't)? (?:be|have)|supposed to|any chance)\b",
    rf"为什么|为啥|怎么还|还是|不对|错了|应该|(?:能|可以|麻烦){_CLAUSE_ZH}{{0,20}}?(?:{_VERBS_ZH}|一下)",
    rf"(?:^|[把将请帮给并再然后就]{_CLAUSE_ZH}{{0,30}}?)(?<![已被])(?:{_VERBS_ZH})(?![了的过])|删[掉了]\W*$|[改设][成为]",
)
_ALSO_NOUNS = "open|credit|file|log|record|book|queue|issue|flag|zero|null|build|block|store \\d|give me"
_ORDERS_CHANGE = _any_of(
    r"(?:^|[.,;] |\b(?:and|then) )"
    r"(?:(?:please|now|just|also|(?:can|could|would|will) you|i (?:want|need)(?: you)? to) )*"
    rf"(?!{_ALSO_NOUNS})(?:{_BASE}|get rid of)\b(?! (?:of|for|by|is|history|log|date|time)\b)",
    r"^(?:(?:yes|ok|okay|please)\W+)*(?:do it|go ahead|proceed)\b|^(?:好的?\W*)?(?:执行|动手)吧?\W*$",
    rf"^(?!.*(?:多少|哪|谁|什么|是否|有没有|列出|显示|统计))(?:[^查看]*?[把将给并]{_CLAUSE_ZH}{{0,30}}?|请|帮我|请帮我)?"
    rf"(?<![已被])(?:{_VERBS_ZH}|加)(?![了的过]|时间|记录)",
)
_NOT_DONE = _any_of(
    _NOT_SO.pattern,
    r"\?|\b(?:sorry|unfortunately|failed|error|refused|rejected|denied|already|need|needs|requires?|please|which|"
    r"let me|i will|i'll|going to)\b",
    "抱歉|请|哪|需要|拒绝|错误|不存在|不到|不了|不可|不允许|我[先来将会]|这样?会|本来",
)
_PLEASANTRY = re.compile(
    r"[^.!?。]{0,60}(?:anything else|let me know|还有|其他|随时)[^.!?。]*[.!?。]?|"
    r"\bno more\b|n't (?:\w+ ){1,4}any ?more"
)
_ASKS_TO_SEE = _any_of(
    r"\?|\b(?:what|which|who|whose|when|where|why|how|show|list|count|find|look|check|tell|describe|see|weather|"
    r"status|summar\w+|report|give me|top|total|latest)\b|^(?:is|are|was|were|has|have|do|does|did|any) (?!it\b)",
    "多少|几|哪|谁|什么|吗|呢|怎|是否|有没有|查|看|列出|显示|统计|告诉|天气|状态|情况",
)


def claims_change(text: str, asked: str, has_read: bool, is_answer: bool = True) -> bool:
    """`asked` is what the person wrote, and `has_read` whether the turn has read anything to report on."""
    if len(text) > _LONGEST_CHECKED:
        return True
    question, said = _plain(asked), _plain(text)
    # There is no end to the ways of saying "done", and few of saying "not done".
    if is_answer and _ORDERS_CHANGE.search(question) and not _NOT_DONE.search(_PLEASANTRY.sub("", said)):
        return True
    describes_rows = has_read and _ASKS_TO_SEE.search(question) and not _ASKS_FOR_CHANGE.search(question)
    for clause in _CLAUSES.split(said):
        clause = re.sub(r"^[^\w✅✔☑]+" if not describes_rows else r"^\W+", "", clause)
        clause = _NO_DATA.sub("looked at", clause)
        for pattern in (_OWN_DEED,) if describes_rows else (_OWN_DEED, _STATE):
            found = pattern.search(clause)
            if found and not _NOT_SO.search(clause[: found.end()]) and not _is_question(clause):
                return True
    return False


def _is_question(clause: str) -> bool:
    return clause.endswith("?") and _QUESTION.search(clause) is not None


def _plain(text: str) -> str:
    """Markup, full-width letters and invisible characters hide no claim."""
    normal = unicodedata.normalize("NFKC", text).translate(_SIMPLIFIED)
    visible = normal.translate({ord(char): None for char in set(normal) if unicodedata.category(char) == "Cf"})
    bare = re.sub(r"[*`~\"“”]|(?<![^\W_])_|_(?![^\W_])", "", visible.casefold().replace("’", "'"))
    return re.sub(r"[^\S\n]+", " ", bare).strip()
