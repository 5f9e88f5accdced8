"""The kinds of personal and secret data, and the names that columns of each kind have.

Words are in English, German, French, Spanish, Portuguese, Italian, Dutch, Russian, Chinese and
Japanese, with a few in Polish, Swedish, Turkish and Korean. Case, accents, separators,
plurals and words such as `of` and `de` do not matter.
"""

from typing import NamedTuple

from ingest.model.propagation import PERSONAL_PREFIX, SECRET_PREFIX

_TEXT = ("string", "enum", "bytes", "fixed")
_DIGITS = (*_TEXT, "number")
_DATE = (*_DIGITS, "date", "time")
TYPED = (*_DATE, "boolean")
"""The types that can rule a kind out. An array, a struct or an unknown type may hold anything."""


class Kind(NamedTuple):
    """A kind of data. Its words are in three lists, by how much else a name must show."""

    types: tuple[str, ...]
    anywhere: str = ""
    """These count wherever they stand in a name."""
    last: str = ""
    """These must be what the name is about: `work_email` and `email_2`, not `email_subject`."""
    of_people: str = ""
    """These must also belong to a person: `customer_name`, or `name` in `customers`."""
    prefix: str = PERSONAL_PREFIX
    of_things_too: bool = True
    """False if it is nothing personal where it belongs to a thing, as a warehouse's address."""


KINDS = {
    "email": Kind(
        _TEXT,
        anywhere="""email_address email_addr mail_address mail_addr email_adresse mail_adresse
            adresse_email adresse_mail adresse_électronique courriel correo_electrónico
            dirección_correo dirección_email correio_eletrônico endereço_email posta_elettronica
            indirizzo_email indirizzo_mail email_adres mail_adres электронная_почта эл_почта
            электронной_почты емейл имейл 邮箱 郵箱 电子邮件 電子郵件 邮件地址 电邮
            メールアドレス メアド 이메일 이메일주소""",
        last="""email mail correo email_id mail_id почта pochta электронный_адрес メール eメール
            e_post e_posta""",
        of_people="邮件 pec",
    ),
    "phone": Kind(
        _DIGITS,
        anywhere="""phone_number phone_no phone_num phone_nbr telephone_number mobile_number
            mobile_no cell_number contact_number fax_number msisdn telefonnummer rufnummer
            handynummer mobilnummer faxnummer telefoonnummer teléfono telefone numéro_téléphone
            numéro_portable cellulare телефон 手机号 手機號 电话号码 電話號碼 联系电话 電話番号
            携帯番号 mobilfunknummer 전화번호 휴대폰""",
        last="""phone telephone tel cellphone mobilephone landline fax telefax telefon telefoon
            contact_no celular telemóvel fone tlf tfno 电话 電話 手机 手機 传真 ph_number
            mob_number sms_number festnetz""",
        of_people="""mobile cell handy mobil portable móvil mobiel gsm whatsapp мобильный тел
            携帯 联系方式 mob""",
    ),
    "name": Kind(
        _TEXT,
        anywhere="""first_name last_name middle_name given_name family_name maiden_name surname
            forename birth_name vorname nachname familienname geburtsname mädchenname zuname
            prénom nom_famille nom_naissance nom_jeune_fille apellido sobrenome primeiro_nome
            cognome nome_mãe nome_pai voornaam achternaam roepnaam meisjesnaam фамилия отчество
            фио familiya otchestvo 姓名 氏名 姓氏 苗字 名字 frst_name rufname primer_nombre
            segundo_nombre nazwisko förnamn efternamn fornavn etternavn efternavn soyad soyadı
            soyadi 성명""",
        last="""fname lname name_first name_last name_given name_family name_middle name_on_card
            cardholder card_holder account_holder kontoinhaber ansprechpartner contact_person
            real_name emergency_contact next_of_kin tussenvoegsel voorletters 姓 联系人 收件人
            收货人 担当者 imię""",
        of_people="""name nm ename nickname mname initials middle_initial nom nombre nome
            nominativo naam имя imya fio 名 名前 昵称 フリガナ lst_name fst_name nom_usage namn
            navn 이름""",
        of_things_too=False,
    ),
    "username": Kind(
        _TEXT,
        last="""username login_name benutzername nutzername nom_utilisateur nombre_usuario
            nome_usuário nome_utente gebruikersnaam логин имя_пользователя 用户名 ユーザー名
            ユーザ名 benutzerkennung""",
        of_people="login login_id screen_name",
    ),
    "address": Kind(
        _TEXT,
        anywhere="""street_address address_line home_address postal_address mailing_address
            billing_address shipping_address delivery_address anschrift domicilio logradouro
            woonadres 住址 住所 收货地址 adresse_postale""",
        last="""address addr street street_name adresse straße rue dirección calle endereço
            morada rua indirizzo adres straat straatnaam адрес улица 地址 街道 adress ulica 주소""",
        of_people="via line residence residenza",
        of_things_too=False,
    ),
    "house_number": Kind(
        _DIGITS,
        last="house_number house_no street_number hausnummer huisnummer numero_civico 番地",
        of_things_too=False,
    ),
    "postal_code": Kind(
        _DIGITS,
        anywhere="""zip_code postal_code post_code postleitzahl code_postal código_postal
            codice_postale почтовый_индекс 邮编 邮政编码 郵便番号 kod_pocztowy postnummer
            posta_kodu 우편번호""",
        last="zip plz cep",
        of_people="cap cp индекс postal",
        of_things_too=False,
    ),
    "city": Kind(
        _TEXT,
        last="hometown wohnort woonplaats",
        of_people="""city town stadt ort ville ciudad cidade città plaats stad город 城市
            市区町村 city_name localidad municipio comune""",
        of_things_too=False,
    ),
    "location": Kind(
        _DIGITS,
        of_people="""latitude longitude lat lon lng geolocation coordinates gps breitengrad
            längengrad latitud longitud latitudine longitudine широта долгота 纬度 经度 緯度
            経度""",
        of_things_too=False,
    ),
    "birth_date": Kind(
        _DATE,
        anywhere="""birth_date date_birth birthday birth_year year_birth birth_dt dob
            geburtsdatum geburtstag geburtsjahr geb_datum geb_dat date_naiss дата_рожд
            date_naissance année_naissance fecha_nacimiento fecha_nac data_nascimento
            dt_nascimento data_nasc dt_nasc data_nascita geboortedatum geboortejaar
            дата_рождения день_рождения год_рождения data_rozhdeniya 出生日期 出生年月 生日
            生年月日 誕生日 birth_month month_birth day_birth birth_datetime birth_timestamp
            birth_date_ts dob_date dob_dt data_urodzenia födelsedatum doğum_tarihi 생년월일""",
        last="bday bdate yob born_on born_at born_date cumpleaños",
        of_people="born birth naissance nacimiento nascimento nascita geboren ddn",
        of_things_too=False,
    ),
    "birth_place": Kind(
        _TEXT,
        anywhere="""birth_place place_birth birth_city birth_country birth_state country_birth
            geburtsort lieu_naissance lugar_nacimiento local_nascimento luogo_nascita
            geboorteplaats место_рождения 出生地 籍贯 comune_nascita""",
    ),
    "age": Kind(
        _DIGITS,
        of_people="age alter edad idade età leeftijd возраст 年龄 年齢",
        of_things_too=False,
    ),
    "gender": Kind(
        _DIGITS,
        last="gender sex geschlecht sexe sexo sesso geslacht 性别 性別 płeć plec cinsiyet 성별",
        of_people="genre género genere пол",
        of_things_too=False,
    ),
    "demographic": Kind(
        _DIGITS,
        last="""ethnicity ethnic_group ethnic_origin sexual_orientation marital_status nationality
            citizenship political_affiliation familienstand konfession staatsangehörigkeit
            nationalität nationalité état_civil situation_familiale estado_civil nacionalidad etnia
            nacionalidade stato_civile nazionalità cittadinanza burgerlijke_staat nationaliteit
            национальность гражданство семейное_положение 民族 国籍 婚姻状况""",
        of_people="race raza raça religion religião religione religie религия 宗教",
        of_things_too=False,
    ),
    "national_id": Kind(
        _DIGITS,
        anywhere="""ssn social_security_number social_security_no social_insurance_number
            national_id national_insurance_number national_identification_number
            national_identifier national_identity_number taxpayer_id tax_identification_number
            tax_file_number identity_card id_card aadhaar aadhar pesel personnummer cpf curp
            nhs_number sozialversicherungsnummer steuer_id steueridentifikationsnummer
            steuernummer personalausweis ausweisnummer ahv_nummer numéro_sécurité_sociale
            numéro_sécu número_seguridad_social número_seguro_social documento_identidad
            codice_fiscale cod_fisc carta_identità bsn burgerservicenummer
            rijksregisternummer снилс snils 身份证 身分證 社保号 マイナンバー 個人番号
            soc_sec_number kimlik_no 주민등록번호""",
        last="""social_security national_insurance nino itin dni nif nir nss cédula
            sécurité_sociale sv_nummer medicare_number voter_id citizen_id government_id инн
            证件号 ss_number soc_sec nric cuil 证件号码""",
        of_people="""tax_id tax_number sin tin nie rg rut rfc cf inn nid ni_number id_number nin
            número_documento número_doc cuit contribuinte""",
        of_things_too=False,
    ),
    "passport": Kind(
        _DIGITS,
        last="""passport passport_id reisepass passnummer passeport pasaporte passaporte
            passaporto paspoort паспорт pasport 护照 護照 パスポート 旅券 паспортные_данные""",
    ),
    "driver_license": Kind(
        _DIGITS,
        last="""driver_license drivers_license driver_s_license driving_license driver_licence
            drivers_licence driving_licence dl_number führerschein permis_conduire licencia_conducir
            carnet_conducir cnh patente_guida rijbewijs водительское_удостоверение 驾驶证 驾照
            運転免許証 免許証""",
        of_people="license_number licence_number patente",
    ),
    "card": Kind(
        _DIGITS,
        anywhere="""credit_card_number debit_card_number kreditkartennummer 信用卡号 银行卡号""",
        last="""credit_card debit_card card_number card_num card_no card_nbr card_pan cc_number
            cc_num cc_no ccn primary_account_number card_last kreditkarte kartennummer
            carte_bleue
            carte_bancaire carte_crédit numéro_carte tarjeta_crédito número_tarjeta cartão_crédito
            número_cartão carta_credito numero_carta kaartnummer номер_карты 卡号 カード番号
            クレジットカード""",
        of_people="pan tarjeta cartão",
    ),
    "iban": Kind(_TEXT, anywhere="iban"),
    "bank_account": Kind(
        _DIGITS,
        last="""bank_account bank_acct routing_number sort_code kontonummer bankkonto bankverbindung
            compte_bancaire cuenta_bancaria clabe conta_bancária conto_corrente rekeningnummer
            bankrekening расчетный_счет банковский_счет 银行账号 银行账户 口座番号""",
        of_people="""account_number account_no account_num acct_number acct_no acct_num rib
            numéro_compte número_cuenta número_conta numero_conto номер_счета""",
    ),
    "ip_address": Kind(
        _DIGITS,
        anywhere="""ip_address ip_addr ip_adresse adresse_ip dirección_ip endereço_ip
            indirizzo_ip ip_adres ip_адрес ip地址 ipアドレス ip주소""",
        last="ip ipv ipv_address remote_addr remote_address client_addr forwarded_for",
        of_things_too=False,
    ),
    "device_id": Kind(_DIGITS, last="imei imsi idfa idfv gaid udid advertising_id mac_address"),
    "vehicle": Kind(
        _TEXT,
        last="""license_plate licence_plate number_plate plate_number vehicle_identification_number
            vin kfz_kennzeichen fahrgestellnummer plaque_immatriculation targa kenteken госномер
            车牌""",
    ),
    "salary": Kind(
        _DIGITS,
        last="""salary wage base_pay gross_pay net_pay monthly_pay annual_pay hourly_pay
            pay_rate annual_income household_income yearly_income monthly_income gehalt lohn
            salaire salario sueldo stipendio retribuzione salaris зарплата заработная_плата
            оклад 工资 薪资 薪水 年薪 月薪 給与 給料 年収 jahresgehalt monatsgehalt grundgehalt
            stundenlohn""",
        of_people="""income sal compensation
            bonus hourly_rate earnings credit_score einkommen revenu
            rémunération ingresos renda reddito loon inkomen доход 收入""",
        of_things_too=False,
    ),
    "health": Kind(
        _DIGITS,
        last="""diagnosis diagnoses icd_code medical_record_number mrn medical_history blood_type
            blood_group medical_condition health_insurance_number blutgruppe
            krankenversichertennummer
            groupe_sanguin grupo_sanguíneo tipo_sanguíneo gruppo_sanguigno bloedgroep диагноз
            группа_крови 血型 病史 血液型 病名""",
        of_people="""allergy allergie disability medication insurance_number
            blood_pressure bmi diagnose diagnostic
            diagnóstico diagnosi alergia 诊断 診断""",
        of_things_too=False,
    ),
    "password": Kind(
        _DIGITS,
        last="""password passwd pwd passphrase passcode pass_hash pw_hash password_salt pin_code
            security_answer secret_answer recovery_code backup_code one_time_password otp totp
            passwort kennwort mot_passe mdp contraseña clave_acceso senha palavra_passe
            wachtwoord пароль parol 密码 密碼 口令 パスワード 暗証番号 contrasenia hasło haslo
            lösenord passord şifre 비밀번호""",
        of_people="pass pw pin salt clave",
        prefix=SECRET_PREFIX,
    ),
    "token": Kind(
        _TEXT,
        last="token jwt credential session_key session_cookie jeton токен 令牌 トークン",
        prefix=SECRET_PREFIX,
    ),
    "key": Kind(
        _TEXT,
        last="""secret api_key access_key private_key secret_key encryption_key signing_key auth_key
            license_key ssh_key aws_key totp_seed
            api_schlüssel clé_api clé_privée clé_secrète clave_api clave_privada
            clave_secreta chave_api chave_privada chiave_api chiave_privata api_sleutel
            секретный_ключ 密钥 私钥 秘密鍵 apiキー""",
        prefix=SECRET_PREFIX,
    ),
    "card_code": Kind(
        _DIGITS,
        last="cvv cvc card_security_code card_verification_value card_pin cryptogramme",
        prefix=SECRET_PREFIX,
    ),
}


def tag_of(kind: str) -> str:
    """Return the name of a kind's tag. A recipe's own kind is personal, unless it has a prefix."""
    prefix = KINDS[kind].prefix if kind in KINDS else "" if ":" in kind else PERSONAL_PREFIX
    return prefix + kind
