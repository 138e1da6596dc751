import base64
import json
import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtray.rules.masking import Masker

BODY = "a1B2c3D4" * 4  # put together here, so that no scanner takes this file for a leak
PEM = "-----{} RSA PRIVATE KEY-----"
BEGIN = PEM.format("BEGIN")
END = PEM.format("END")
ENCODED_KEY = base64.b64encode(f"{BEGIN}\n{BODY * 20}\n{END}\n".encode()).decode()
ENCODED_CERTIFICATE = base64.b64encode(f"-----BEGIN CERTIFICATE-----\n{BODY}".encode()).decode()
AWS_ID = f"AKIA{BODY[:16].upper()}"
AWS_SECRET = f"{BODY[:19]}/{BODY[:10]}+{BODY[:9]}"
UUID = "550e8400-e29b-41d4-a716-446655440000"

# The text, with what must be masked between « and ».
MASKED = {
    "phone": [
        "Call me on «13812345678».",
        "电话«13812345678»，请回电",
        "手机：«+86 138 1234 5678»",
        "手机«138-1234-5678»。",
        "手机«１３８１２３４５６７８»。",
        "电话«13812345678»/«13987654321»",
        "电话«13812345678»、«13987654321»",
        "Tel.«13812345678»",
        "座机«010-62345678»转人工",
        "座机«（0755）2345 6789»",
        "客服«400-123-4567»",
        "Office: «(415) 555-0132», or «415-555-0132», or «415.555.0132»",
        "Phone: «415 555 0132»",
        "London «+44 20 7946 0958» today",
        "London «+44\u00a020\u00a07946\u00a00958» today",
        "London «020 7946 0958» or «07700 900123»",
        "«+1 (415) 555-0132»",
        "«+49 (0)30 1234567»",
        '{"tel":"«+14155550132»"}',
        r'"contacts:\n«13812345678»\nend"',
        "phone: «4155550132»",
        "phone number: «2125550100», phone_number=«2125550100», Mobile No. «2125550100»",
        '{"phoneNumber": "«2125550100»"}; my phone number is «2125550100»',
        "电话号码：«62345678»，手机号码：«13812342784»，联系电话«62345678»",
        "user id: «+14155550132», «+8613800000000», «+6561234567»",
        "account: «13812345678»\n* «13812345679» / «13812345670»\n> «13800138000»",
    ],
    "card": [
        "Charge «4111 1111 1111 1111» 12/30, or «5555-5555-5555-4444».",
        "Amex «3782 822463 10005»; «3782 822463 10005» 7373",
        "Use «4111 1111 1111 1111 737», or «4111 1111 1111 1111» 1228 737.",
        "1228 «4111 1111 1111 1111» «5555 5555 5555 4444» «3782 822463 10005»",
        "card «4111111111111111» 7373, card «4111 1111 1111 1111» 2028",
        '{"card_number": "«4111111111111111»"}',
        "My card is «378282246310005».",
        "银行卡号：«6200000000000000000»，或 «6200 0000 0000 0000 000»",
    ],
    "email": [
        "Write to «li.wei+dsh@mail.contoso.com».",
        "邮箱是«zhang_san@contoso.cn»，谢谢",
        "<«a@contoso.org»>",
        "«13812345678@contoso.com»",
        "发给«zhang＠contoso.com»吧",
        "«o'brien@contoso.com»",
        "«josé@contoso.com»",
        "'«ann@contoso.com»'",
        "«ann@contoso.dev» or «bob@next.co.uk»",
        "Run pip install foo and ask «ann@contoso.io»",
        "npm install fails, says «ann@contoso.com»",
        "«ann@contoso.com»(work), «ann@163.com»(工作), «ann@contoso.io»(工作)",
        "«ann@contoso.com»:active «ann@contoso.com»：你好",
        "Write to «ann@gmail.com».Please call, or «ann@contoso.io».Thanks",
        "«ann@contoso.com».pem, «ann@contoso.com»_2026.csv, «ann@contoso.com.au»",
    ],
    "id": [
        "ID number «11010519491231002X» on file",
        "身份证号«440524188001010014»已登记",
        "身份证：«11010519491231002x»。",
        "身份证«110105 19491231 002X»",
    ],
    "company": [
        "We signed with «Northwind Traders Inc.» last week",
        "invoice for «Contoso Ltd», due soon",
        "ask «Müller & Söhne GmbH» first",
        "from «Shenzhen Example Technology Co., Ltd.» today",
        "from «Fabrikam, LLC» today",
        "from «ACME CORP» today",
        "from «3Example Corporation» today",
        "客户是«杭州示例科技有限公司»的项目",
        "请给«示例（北京）网络股份有限公司»发货",
        "这是«示例控股集团»的合同",
        "«示例律师事务所»，",
        "查询«示例设计集团有限公司»的订单",
        "客户：«示例科技公司»。",
        "客户：«杭州示例对外贸易有限公司»。",
    ],
    "key": [
        f"export DEEPSEEK_API_KEY=«sk-{BODY}»",
        f"密钥是«sk-{BODY}»，别泄露",
        f"«sk-ant-api03-{BODY}»",
        f"«ghp_{BODY}» and «AKIA{BODY[:16].upper()}»",
        f"Authorization: Bearer «{BODY}»",
        f"authorization: Basic «{BODY}==»",
        f"«eyJ{BODY}.{BODY}.{BODY}»",
        f'{{"api_key": "«{BODY}»"}}',
        rf"{{\"apiKey\": \"«{BODY}»\"}}",
        f"API_KEY    =   '«{BODY}»'",
        f"GITEA_TOKEN=«{BODY}»",
        f"my API key is «{BODY}»",
        'password = "«correcthorse»"',
        "密码：«hunter2hunter2»",
        "密码是：«hunter2hunter2»。",
        "密碼 «hunter22x»",
        'password="«Yourk1ng2024»"; DB_PASSWORD=«4_yourself!9»',
        "user,pwd\nbob,«hunter22x»\n",
        "帳號,密碼\nbob,«hunter22x»\n",
        "| 用户 | 口令 |\n|---|---|\n| bob | «hunter22x» |\n",
        "postgres://app:«s3cret»@localhost/db",
        f"«{BEGIN}\n{BODY}\n{BODY}==\n{END}»\nnext",
        f"«{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{BODY}\n{END}»",
        rf'"keys:\n«sk-{BODY}»\n"',
        'password="«Zq13(xyz)99QQ»"',
        "password: «Zq13(xyz)99QQ»",
        "DB_PASSWORD=«correcthorsebattery»",
        "ADMIN_PASSWORD=«John.Smith» TOKEN=«correcthorsebattery» DB_PASSWORD=«pass=word99»",
        "MYSQL_ROOT_PASSWORD: «secretsauce»",
        "password: «CorrectHorseBattery»",
        "login --password «swordfish» --verbose",
        "Uid=app;Pwd=«swordfish»;",
        "CREATE USER app IDENTIFIED BY '«swordfish»';",
        "PGPASSWORD=«swordfish» psql",
        "[client]\r\nuser = root\r\n; local\r\n\r\npassword = «swordfish»\r\n",
        "1: [pypi]\n2: username = bob\n3: password = «my_dog_rex»",
        "db:\n  password: «swordfish»\n  port: 5432",
        'passphrase = "«correct horse battery staple»"',
        "my password is «hunter2».",
        "connect(user='app', password='«p@ss w0rd!»')",
        "mysql -u root -p«Tr0ub4dor» shop",
        "curl -u admin:«Tr0ub4dor» https://localhost",
        "Authorization: Basic «dXNlcjpwYXNz»",
        "redis://:«p@ssw0rd»@localhost",
        f'key = ("«{BEGIN}\\n"\n  "{BODY}\\n" +\n  "{BODY}\\n"\n  "{END}»")',
        f"1\t«{BEGIN}\n2\t{BODY}\n3\t{BODY}»\n(the rest was cut)",
        "password: «john.smith2024»",
        "password = «Mary.Jane99»",
        "my password is «winter.2024.x» for now",
        "db:\n  password: «john.smith»\n  user: app",
        "password: «correct-horse-battery»",
        "password: «my_dog_rex»",
        'password = "«MY_DOG_REX»"',
        "DB_PASSWORD=«OPEN_SESAME»",
        "postgres://app:«MY_DOG_REX»@localhost/db",
        "<password>«sunflowerhill»</password>",
        '<wsse:Password Type="text">«Sunflower»</wsse:Password>',
        "<dbPassword>\n  «sunflowerhill»\n</dbPassword>",
        "<password><![CDATA[«sunflowerhill»]]></password>",
        '<entry key="db.password">«sunflowerhill»</entry>',
        "CREATE ROLE app WITH LOGIN PASSWORD '«sunflowerhill»';",
        "alter user app with encrypted password '«Sunflower»'",
        'create user app identified by "«sunflowerhill»"',
        "SET PASSWORD = PASSWORD('«sunflowerhill»')",
        'source.setPassword("«sunflowerhill»")',
        "postgres://app:«ab/cd+ef9»@localhost:5432/db",
        "amqp://app:«/s3c/r@t»@10.0.0.5/vhost",
        "smtp://ann%40x:«s3c/ret»@mail.local and smtp://ann@x:«s3cret»@mail.local",
        "root:«sunflowerhill»@tcp(db:3306)/shop",
        'sql.Open("mysql", "app:«p@ss/w:rd»@unix(/run/mysqld.sock)/shop")',
        "DSN=app:«swordfish»@/shop app:«swordfish»@db:5432/shop",
        "requests.get(url, auth=('bob','«sunflowerhill»'))",
        'session.auth = (user, "«sunflower hill»")',
        'HTTPBasicAuth("bob", "«swordfish»"); req.SetBasicAuth("bob", "«swordfish»")',
        "smtp.login('bob', '«swordfish»')",
        'new NetworkCredential("bob", "«swordfish»")',
        'DriverManager.getConnection(url, "bob", "«swordfish»")',
        "mongosh -u root -p «sunflowerhill» shop",
        "mongodump --uri \"mongodb://db/?a=1&b=2\" \\\n  -u root -p '«sunflower hill»'",
        "docker exec db mariadb -uroot -p«123456»",
        "sqlcmd -S db -U sa -P «swordfish»; ldapsearch -x -w «swordfish»",
        "sshpass -p «swordfish» ssh -p 2222 host; redis-cli -a «swordfish»",
        "mongosh --password «sunflowerhill» shop",
        "mysql://root:«12/ab»@db/shop",
        'password = "«MY_MONKEY_BOB»"',
        "ALTER USER app IDENTIFIED BY «sunflowerhill»; WITH PASSWORD N'«sunflowerhill»'",
        "docker login -u bob -p «swordfish»",
        "<key>Password</key>\n<string>«swordfish»</string>",
        "host=db user=app password=«swordfish» dbname=shop",
        "SET PASSWORD FOR 'bob'@'%' = '«swordfish»'; create user bob identified by «tiger123»;",
        'mysqli_connect("db", "bob", "«swordfish»", "shop"); new PDO($dsn, "bob", "«swordfish»")',
        "http_auth=['elastic', '«swordfish»']",
        "machine example.com login bob password «swordfish»",
        "sqlplus scott/«tiger»@orcl; htpasswd -b .htpasswd bob «swordfish»",
        "echo 'root:«swordfish»' | chpasswd; echo «swordfish» | sudo -S ls",
        "keytool -list -storepass «swordfish»\nopenssl rsa -passin pass:«swordfish»",
        "user;password\nbob;«swordfish»\n",
        "user\tpassword\tmail\nbob\t«sword fish»\tnone\n",
        "| user | password |\n|---|---|\n| bob  | «hunter22» |\n| ann | required |\n",
        " user | password \n------+----------\n bob  | «hunter22»\n",
        f"    client-key-data: «{ENCODED_KEY}»\n    client-certificate-data: {ENCODED_CERTIFICATE}",
        f"client-key-data: «{BODY}»",
        f"tls.pem: «{ENCODED_KEY}»",
        f"Access key ID,Secret access key\r\n«{AWS_ID}»,«{AWS_SECRET}»\r\n",
        f"User name,Password,Access key ID,Secret access key\n"
        f"bob,«sunny»,«{AWS_ID}»,«{AWS_SECRET}»",
        f"«{AWS_ID}»\t«{AWS_SECRET}»",
        'name,username,password\nshop,bob,"«sun,flower»"\nmail,ann,«swordfish»\nThat is all, folks',
        f"«GOCSPX-{BODY[:28]}» «ya29.{BODY}_{BODY}» «ya29.c.{BODY}» «1//0{BODY}»",
        f"https://open.feishu.cn/open-apis/bot/v2/hook/«{UUID}»",
        f"https://open.larksuite.com/open-apis/bot/v2/hook/«{UUID}»",
        f"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=«{UUID}»",
        f"https://qyapi.weixin.qq.com/cgi-bin/webhook/upload_media?type=file&key=«{UUID}»",
        f"https://oapi.dingtalk.com/robot/send?access_token=«{'0a1b2c3d' * 8}»",
    ],
}

# X is a random value.
LABELLED = [
    "API key: `X`",
    "**密码**：X",
    "**API Key:** X",
    "数据库密码 X，别外传",
    "TOKEN=X",
    '{"token": "X"}',
    'os.environ["API_KEY"] = "X"',
    'os.getenv("STRIPE_KEY", "X")',
    "process.env.TOKEN || 'X'",
    'api_key: str = "X"',
    'api_key: Optional[str] = "X"',
    'const TOKEN: &str = "X";',
    'var apiToken string = "X"',
    'clientSecret := "X"',
    "'password' => 'X'",
    "--password X",
    "run --api-key=X --verbose",
    "Server=db;Pwd=X;Database=shop",
    "${KEY:-X}",
    '"Authorization": "Basic X"',
    "-H 'X-Api-Key: X'",
    "https://localhost/?a=1&access_token=X&b=2",
    "<password>X</password>",
    '<add key="ApiKey" value="X" />',
    "- name: DB_PASSWORD\n  value: X",
    "token: |\n  X",
    "| API key | X |",
    "ENV SECRET_KEY_BASE X",
    '#define WIFI_PASS "X"',
    'client.setToken("X")',
    "machine localhost login app password X",
    "//localhost/:_authToken=X",
    "Use the token X.",
    "The password for the admin account is X",
    "API_KEY=\x1b[32mX\x1b[0m",
]
PREFIXED = [
    "${KEY:-«sk-X»}",
    "\x1b[31m«sk-X»",
    "12\x1b[0m«sk-X»",
    "«sk-\x1b[m\x1b[KX»",
    "AWS_SECRET_ACCESS_KEY=«/X»",
]

SURVIVORS = [
    "password: SHA512-crypt; password: yescrypt",
    "| Secret | Use |\n|---|---|\n| `NPM_TOKEN` | Publishing |\n",
    "import user, password\nfirst, second\n",
    "snowflake 4111111111111111, sizes 4096 4096 4096 4096, card 4111111111111112",
    "1000 4111 1111 1111 1111 2000",
    "4111 1111 1111 1111 2000",
    "x@w.to(gpu); a@b.to_dense(); logo@dark.min.js",
    "scp dist deploy@contoso.com:site\nbob@contoso.com:team/repo.git bob@contoso.com:2222",
    "[section]\ndef login():\n    password = swordfish\n",
    'keyring.set_password("Service", account, value)',
    "+86400000000000 ns; docker run mysql -p3306; postgres://db:5432/shop?user=a@b",
    'pip install "pkg@v2.dev"; 密码：SHA-512/256; the password is UTF-16LE',
    "+1000000000 ns, +2500000001 bytes, +31536000123 ms, +4294967296, +1735689600",
    "delta=+23456789012; +1 000 000 000",
    "docker run mysql -p3306:3306",
    "docker run mariadb -p127.0.0.1:3306:3306/tcp; docker run mongo -p 27017:27017",
    "docker run --name mysql -p3306 img; find / -name mysql -print",
    "mysql -u root -p shop; mongosh -p --quiet; mkdir -p build; ssh -p 2222 host",
    "密码：AES-256，口令：SM4-CBC，密钥：RSA-2048",
    "The password is SHA-256 hashed. The password is base64-encoded.",
    "password: PBKDF2-HMAC-SHA256\nsecret: AES/GCM/PKCS5Padding\npassword: 12-character minimum",
    "pip install pkg@main.dev",
    "npm i -D left @scope/pkg@canary.app; uses: team/action@release.dev",
    "pip install git+https://localhost/team/pkg@fix.dev",
    "password: self.password\npassword: req.body.pw2\npassword: z.string\nsecret = hashlib.sha256",
    "connect(password=vault.value, user=name)\npassword = other.thing\npassword: auto-generated",
    'password = "DB_PASSWORD"; api_key = "INSERT_KEY_HERE"; password = DEFAULT_LOGIN',
    "<password>${db.password}</password> <password>password</password>",
    '<label for="password">Passwort</label> <b>password></b>',
    'getPassword("admin"); print("Wrong password " + name + "!")',
    "http://localhost:3000/@vite/client http://host:$PORT/a/b@c.js file://C:/Users/me@corp",
    "https://registry.local:4873/@scope/pkg docker://node:18@sha256:12ab",
    'fmt.Sprintf("%s:%s@tcp(%s)/db", user, pw, host) root:${PW}@tcp(db)',
    "auth=(user, password); authors = ('Ann', 'Robert')",
    "id,name,password\nThe columns are these.",
    "f(\n  user,password,\n  host,port,\n)",
    f"certificate-authority-data: {ENCODED_CERTIFICATE}",
    "https://open.feishu.cn/open-apis/bot/v2/hook/xxxxxxxx-xxxx-xxxx",
    "重构订单模块并支持集团客户",
    "写一个会计师事务所管理系统",
    "生成集团的报表，区分有限公司和个体户",
    "帮我做一家科技公司的官网",
    "分析科技公司的财报，这是跨国集团的需求",
    "支持股份有限公司和有限责任公司两种类型",
    "git checkout feature/password-reset-2024",
    "Use the --password option. Client(API_KEY=settings.API_KEY, PASSWORD=read(path))",
    "Fix PLC polling",
    "Poll the Siemens PLC, then the Modbus PLC driver",
    "Implement Inc and Dec",
    "Measure LLC misses. Add Limited mode. Rename Inc.",
    "17179869184 bytes",
    "size=13812345678, 13812345679 ns, 16000000000, 17179869183",
    "gh run view 18234567891",
    "pk_customer_orders_2024_id sk_buff_alloc_fragment_v2 rk-runge-kutta-4th-order",
    "img/logo@dark.png icon@mobile.svg worker@legacy.js",
    "openvpn@client.service backup@daily.timer",
    "test@example.com a@mail.example.org b@shop.test c@host.invalid",
    "d@printer.local noreply@contoso.com",
    "ssh -p 22 deploy@build.contoso.com; scp a.txt deploy@build.contoso.com:/srv",
    "PWD=/home/dev/project2",
    "password: str",
    "password: required",
    "login(password=password, token=user_token2)",
    "password = hashed",
    '"password": "Enter your password", "密码": "请输入密码"',
    "The password is incorrect. Pass --password to log in.",
    "API_KEY=your-key-here TOKEN=$GITHUB_TOKEN SECRET=<secret> PASSWORD=****",
    "postgres://app:${DB_PASSWORD}@localhost/db",
    'secret = "/run/secrets/db1"; private_key: certs/server2.pem',
    'eos_token = "<|endoftext|>"; next_token = "semicolon"; key = "user_profile_settings_v2"',
    'cache_key = "9f13812345678abcde0123456789abcdef012345"',
    'key: "550e8400-e29b-41d4-a716-446655440000"',
    "author: 9f13812345678abcde0123456789abcdef012345, toolu_01A09q90qw90lq917835lq9Z",
    "--- PASS: TestParseV2Header (0.01s)",
    "00000010: 4449 5243 0000 0002 0120 0014 0000",
    "auth := &basichttp.BasicAuth{Username: user, Password: pass}",
    f'if line.startswith("{BEGIN}"): until("{END}")',
    "/srv/data/13812345678/report.csv",
    r"C:\Users\dev\13812345678\out.txt",
    "logs/run-13812345678.log",
    "/opt/task-runner/sk-learn-compatible-estimators/model.py",
    "icons/logo@2x.png",
    "node_modules/@scope/pkg@1.2.3/index.js",
    "lodash@4.17.21 react@18.2.0-rc.alpha pkg@latest",
    "git@example.com:team/repo.git",
    "commit 9f13812345678abcde0123456789abcdef012345",
    "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "v1.13812345678.0, 10.0.19045.3803, 120.0.6099.109, 1.2.3+20240101120000",
    "3.13812345678 and 0.110105194912310021 and 13812345678.25",
    "+3.141592653589 and 1e+1234567890",
    "1735689600 1735689600123 1735689600123456 1735689600123456789",
    "2025-01-01T12:30:45.123456+08:00, 2025-01-01 12:30:45 +0800, 20250101123045",
    "Date: Wed Jan 1 12:30:45 2025 +0800 2025-01-01",
    "550e8400-e29b-41d4-a716-446655440000 13812345-1234-5678-9012-138123456789",
    "192.168.100.1234 10.0.0.1:8080",
    "@@ -1234,567 +1234,890 @@",
    "-rw-r--r-- 1 root root 1048576 Jan  1 12:00 a.bin",
    "shape 128 256 1024, sizes 512 768 1024",
    "api_key = os.environ['API_KEY']",
    "password = read_password(user1)",
    "secret = base64.b64decode(value)",
    "api_key = settings.api_key_v2",
    'password = "${DB_PASSWORD_1}"',
    "max_tokens = 100000000; token = tokens[10]",
    "@pytest.mark.parametrize and a @ b.T and w@x.T",
    "hf_hub_download_with_retries npm_config_user_agent_name",
    "class RateLimited(Exception): pass",
    "HTTP 429 Rate Limited",
    "Bearer authentication_is_required_here",
    "https://example.com:8080/a?b=1",
    "我们公司的代码在这家公司的仓库里，集团的规定",
    "文件在/srv/数据/13812345678/报告.csv里",
    "提交9f13812345678abcde0123456789abcdef012345已合并",
    "版本10.0.19045.3803，升级到v1.13812345678.0",
    "误差是0.110105194912310021，均值13812345678.25。",
    "窗口已满，请在 12,000 步之后滚动。",
]


@pytest.mark.parametrize(
    ("kind", "marked"), [(kind, text) for kind, texts in MASKED.items() for text in texts]
)
def test_each_kind_is_masked_and_nothing_around_it(kind, marked):
    pieces = marked.replace("»", "«").split("«")
    masker = Masker()
    assert masker("".join(pieces)) == f"[{kind}]".join(pieces[::2])
    assert masker.counts == {kind: len(pieces) // 2}
    assert json.loads(masker(json.dumps("".join(pieces)))) == f"[{kind}]".join(pieces[::2])


@pytest.mark.parametrize(
    "form", [*(re.sub(r"X(?!-)", "«X»", form) for form in LABELLED), *PREFIXED]
)
@pytest.mark.parametrize(
    "alphabet", [string.ascii_letters + string.digits, "0123456789abcdef"], ids=["mixed", "hex"]
)
def test_a_random_value_is_masked_in_every_form_and_inside_json(form, alphabet):
    before, secret, after = re.split("[«»]", form)
    chance = random.Random(form)
    for _attempt in range(20):
        text = before + secret.replace("X", "".join(chance.choices(alphabet, k=28))) + after
        assert Masker()(text) == f"{before}[key]{after}"
        assert Masker()(json.dumps(json.dumps(text))) == json.dumps(
            json.dumps(f"{before}[key]{after}")
        )


@pytest.mark.parametrize("text", SURVIVORS)
def test_what_a_task_depends_on_survives(text):
    assert Masker()(text) == text
    assert Masker()(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["Blue Falcon"], "the BLUE\n  falcon plan", "the [private] plan"),
        (["Blue Falcon"], "src/blue_falcon/BlueFalcon.py", "src/[private]/[private].py"),
        (["蓝鹰计划"], "关于蓝鹰计划的进度", "关于[private]的进度"),
        (["Acme", "Acme Rockets"], "Acme Rockets and Acme", "[private] and [private]"),
        (["Acme Blue", "Blue Sky"], "Acme Blue Sky!", "[private]!"),
        (["C++ (x)", "a.b"], "C++ (x) and axb", "[private] and axb"),
        (["Li"], "Li keeps the list, 问Li吧", "[private] keeps the list, 问[private]吧"),
        (["Ｘ９００"], "x900 and Ｘ９００", "[private] and [private]"),
        (["istanbul"], "İSTANBUL", "[private]"),
        (["private", "phone"], "private 13812345678", "[private] [phone]"),
        (["Falcon"], "falcon@contoso.com", "[email]"),
        (
            ["Blue Falcon"],
            r'{"text": "Blue\nFalcon, Blue\\tFalcon"}',
            '{"text": "[private], [private]"}',
        ),
        (["蓝鲸", "𠮷田"], r'"\u84dd\u9CB8 \ud842\udfb7\u7530"', '"[private] [private]"'),
        (["Nancy"], r"C:\nancy", r"C:\[private]"),
        (["Blue Falcon"], "\x1b[1mBlue\x1b[0m Falcon", "\x1b[1m[private]"),
        (["", " ", "--"], "a -- b", "a [private] b"),
    ],
)
def test_private_terms(terms, text, expected):
    assert Masker(terms)(text) == expected


@given(st.text(), st.text())
def test_no_surrounding_text_uncovers_a_term(before, after):
    assert "蓝鹰" not in Masker(["蓝鹰"])(f"{before}蓝鹰{after}")


@given(
    st.uuids(),
    st.binary(min_size=20, max_size=32),
    st.floats(0, 1),
    st.datetimes(),
    st.integers(10**12, 2 * 10**12),
)
def test_generated_identifiers_survive(uuid, digest, fraction, moment, milliseconds):
    text = f"{uuid} {digest.hex()} {fraction:.18f} {moment.isoformat()} {milliseconds}"
    assert Masker()(text) == text


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "1",
        " ",
        "汉",
        "A ",
        "a.",
        "a@",
        "+1",
        "eyJ-",
        "sk-",
        "://a:",
        "password=",
        "Bearer ",
        "集团",
        "\\",
        "\\n",
        "key",
        "key:",
        "token='",
        "curl ",
        "A Inc ",
        BEGIN,
        "://a:/",
        "a:b@tcp(",
        " -p x",
        "mysql '",
        "auth=(",
        "a,password\n",
        "password,",
        "<password>",
        "aes",
        "pip install a@b.dev ",
    ],
)
def test_a_long_run_of_near_misses_is_got_through(unit):
    """A pattern that is quadratic in any of these would not finish."""
    text = unit * (100_000 // len(unit)) + "\n，13812345678"
    assert Masker(["Blue Falcon", "a b"])(text).endswith("，[phone]")
