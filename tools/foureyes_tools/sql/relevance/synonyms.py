"""Everyday words of business data, each group with its usual abbreviations and its Chinese.

A team's own words belong in its comments and notes, which are searched too.
"""

_GROUPS = """
customer client buyer shopper cust 客户 顾客 买家; user usr 用户; member membership 会员 成员
account acct acc 账户 账号 帐号; employee staff worker emp 员工 职员 雇员; person people 人员; department dept 部门
team 团队; manager 经理 主管; company organization organisation org firm 公司 企业 组织; tenant 租户
supplier vendor 供应商 供货商; merchant seller 商家 商户 卖家; contact 联系人; lead prospect 线索
opportunity deal 商机; contract agreement 合同 合约; partner 合作伙伴; student 学生; teacher instructor 老师 教师
course 课程; patient 患者 病人; doctor physician 医生; author 作者; driver 司机; order ord 订单 下单
item line detail 明细; product goods sku prod 商品 产品 货品; category cat 分类 类别 品类; brand 品牌
price pricing 价格 单价 售价; cart basket 购物车; purchase procurement buy bought 采购 购买; sale sell sold 销售 销量
coupon voucher 优惠券; discount 折扣; promotion promo 促销; campaign 活动; review rating 评价 评分; comment 评论
return 退货; refund 退款; payment pay paid pmt 支付 付款; invoice inv bill 发票 账单
transaction txn trans tx 交易 流水; balance bal 余额; amount amt 金额; quantity qty 数量; tax vat 税率 税额
currency 货币 币种; rate 汇率 费率; fee charge 费用 手续费; revenue income 收入 营收; cost 成本
expense 报销 支出 开支; budget 预算; ledger 总账; journal 凭证; bank 银行; card 银行卡; wallet 钱包
transfer 转账 调拨; loan 贷款; credit 信用; point 积分; subscription subscribe subscriber 订阅; plan 套餐 计划
salary wage payroll 工资 薪资 薪水; bonus 奖金; commission 佣金 提成; leave vacation holiday 请假 休假
attendance 考勤 出勤; job position 职位 岗位; candidate applicant 候选人; interview 面试; training 培训
shift 班次 排班; inventory stock 库存 存货; warehouse wh 仓库; store shop 门店 店铺 商店
shipment ship shipping delivery deliver 发货 物流 配送 运单; carrier courier 承运商 快递; parcel package 包裹
vehicle car truck 车辆; route 路线 线路; asset 资产; device equipment 设备; address addr 地址; city 城市; country 国家
region area 地区 区域; province state 省份; location loc 位置 地点; phone mobile tel 电话 手机; email mail 邮箱 邮件
name 名称 姓名 名字; status 状态; type kind 类型; level tier grade 等级 级别; ticket 工单; issue problem 问题
complaint 投诉; message msg 消息 短信; notification 通知; feedback 反馈; survey 问卷; project 项目; task 任务
event 事件; schedule 日程; booking reservation 预订 预约; room 房间; flight 航班; hotel 酒店; article post 文章 帖子
tag label 标签; file attachment 文件 附件; image photo picture img 图片 照片; document doc 文档; film movie 电影 影片
video 视频; song track 歌曲; album 专辑; book 图书 书籍; favorite favourite wishlist 收藏; follow 关注
login signin logon 登录; session 会话; role 角色; permission privilege perm 权限; password pwd 密码; token 令牌
log 日志; audit 审计; history hist 历史; archive 归档; setting config configuration cfg preference 配置 设置
report 报表 报告; visit view 访问 浏览; click 点击; search 搜索; channel 渠道; approval approve 审批
error failure fail 错误 失败; alert alarm 告警; cancel cancellation 取消; register registration signup 注册
expire expiry expiration 过期 到期; weather 天气
"""

GROUPS = [group.split() for line in _GROUPS.strip().splitlines() for group in line.split(";")]
